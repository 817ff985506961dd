import { expect, test } from "vitest";
import { blueprintOf } from "../../src/providers/openstack/blueprint.ts";
import { environmentChoices } from "../../src/providers/openstack/template-definition.ts";
import { filesFor, nestedTemplates, registries } from "../../src/providers/openstack/templates/nested.ts";
import { shapeOf } from "../../src/providers/traits.ts";
import { parseSpec } from "../../src/spec/cluster-file.ts";
import { specOf } from "./clusters.suite.ts";

const combinations = environmentChoices.reduce(
  (sofar, row) => sofar.flatMap((files) => row.map((file) => [...files, file])),
  [[]],
);

function requestFor(engine, further) {
  const spec = parseSpec(
    { ...specOf("preview", { keypair: "key", settings: { availability_zone: "nova" } }), engine },
    () => [],
  );
  spec.nodeGroups.workers.volumeSize = "1Gi";
  const machines = Object.entries(spec.nodeGroups).map(([group, its]) => ({
    name: `${group}-0`,
    group,
    shape: shapeOf(spec, its),
  }));
  const cloud = { controllerUrl: "", authUrl: "", hasOctavia: true, publicKey: "key", verifyCa: true, ca: "" };
  return blueprintOf({ uuid: "uuid", spec, firstGroup: "workers", machines, cloud, further }).request;
}

export function templateSuite(cloud) {
  async function complaintAbout(request, environment) {
    const body = { ...request, stack_name: "preview", files: filesFor(environment), environment_files: environment };
    const { status, error } = await cloud.heat("POST", "/stacks/preview", body);
    return status === 200 ? [] : [`${environment}: ${error?.message}`];
  }

  const further = {
    group: "workers",
    shared: { network: "net", subnet: "subnet", security_group: "group", balancer: [] },
  };
  test.each([
    ["a Swarm stack", requestFor("swarm")],
    ["a Kubernetes stack", requestFor("kubernetes")],
    ["a further group's stack", requestFor("kubernetes", further)],
  ])("Heat previews %s in every combination of environment files", async (_, request) => {
    expect(combinations).toHaveLength(48);
    for (const environment of combinations) expect(await complaintAbout(request, environment)).toEqual([]);
  });

  // A stack's preview does not check the values in its nested templates.
  test.each(Object.entries(nestedTemplates))(
    "Heat previews %s on its own, with and without what is optional",
    async (_, template) => {
      const samples = {
        cidr: "10.0.0.0/24",
        dns_nameservers: ["192.0.2.53"],
        allowed_cidrs: ["192.0.2.0/24"],
        security_groups: ["group"],
        metadata: {},
      };
      const entries = Object.entries(template.parameters).map(([name, { type, default: initial }]) => [
        name,
        samples[name] ?? (type === "number" ? 1 : "x"),
        initial,
      ]);
      // Combinations that agree on every type that this template uses are the same to it.
      const meaningOf = (files) =>
        JSON.stringify(
          files
            .flatMap((file) => Object.entries(registries[file]))
            .filter(([type]) => JSON.stringify(template).includes(`"${type}"`)),
        );
      const distinct = new Map(combinations.map((files) => [meaningOf(files), files]));
      for (const given of [entries, entries.filter(([, , initial]) => initial === undefined)]) {
        for (const environment of distinct.values())
          expect(await complaintAbout({ template, parameters: Object.fromEntries(given) }, environment)).toEqual([]);
      }
    },
  );

  test("a preview can fail", async () => {
    const request = requestFor("swarm");
    request.template.resources.worker_server_group.properties.polices = [];
    expect(await complaintAbout(request, combinations[0])).toEqual([
      expect.stringContaining("Unknown Property polices"),
    ]);
    const resized = { ...requestFor("swarm"), parameters: { ...request.parameters, number_of_nodes: 5 } };
    expect(await complaintAbout(resized, combinations[0])).toEqual([
      expect.stringContaining("Resize the cluster through Keelson"),
    ]);
  });
}
