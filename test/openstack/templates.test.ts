/** A real Heat previews every template, which checks each against its resources' own schemas. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { clusterBlueprint, machineBlueprint } from "../../src/providers/openstack/blueprint.ts";
import { previewOf } from "../../src/providers/openstack/stacks/preview.ts";
import { environmentChoices } from "../../src/providers/openstack/template-definition.ts";
import { filesFor, nestedTemplates, registries } from "../../src/providers/openstack/templates/nested.ts";
import { shapeOf } from "../../src/providers/traits.ts";
import { parseSpec } from "../../src/spec/cluster-file.ts";
import { Cloud } from "./cloud.ts";
import { specOf } from "./specs.ts";

const cloud = new Cloud({ boots: false });
beforeAll(() => cloud.open());
afterAll(() => cloud.close());

const facts = { controllerUrl: "", authUrl: "", hasOctavia: true, publicKey: "key", verifyCa: true, ca: "" };
const shared = { network: "net", subnet: "sub", security_group: "a", master_security_group: "b", pool: "pool" };
const everything = {
  availability_zone: "nova",
  boot_volume_size: "10",
  boot_volume_type: "fast",
  docker_volume_type: "fast",
  security_groups: "web",
};

function clusterOf(engine, settings = {}, workers = {}) {
  const file = specOf("preview", { keypair: "key", loadBalancer: true, settings }, { engine });
  Object.assign(file.nodeGroups.workers, { volumeSize: "1Gi", ...workers });
  return { uuid: "uuid", spec: parseSpec(file, () => []) };
}

function machineOf(cluster, group) {
  const machine = { name: `${group}-0`, group, shape: shapeOf(cluster.spec, cluster.spec.nodeGroups[group]) };
  const site = { shared, serverGroup: { number: 0, id: "group" }, volumeZone: "nova", lacksPortSecurity: true };
  return machineBlueprint(cluster, facts, machine, site);
}

const combinations = environmentChoices.reduce(
  (sofar, row) => sofar.flatMap((files) => row.map((file) => [...files, file])),
  [[]],
);

/** Combinations that agree on every type that a template uses are the same to it. */
function combinationsFor(template) {
  const isUsed = ([type]) => JSON.stringify(template).includes(`"${type}"`);
  const meaningOf = (files) => JSON.stringify(files.flatMap((file) => Object.entries(registries[file])).filter(isUsed));
  return [...new Map(combinations.map((files) => [meaningOf(files), files])).values()];
}

async function complaintAbout(request, environment) {
  const files = environment && { files: filesFor(environment), environment_files: environment };
  const { status, error } = await cloud.heat("POST", "/stacks/preview", {
    ...request,
    stack_name: "preview",
    ...files,
  });
  return status === 200 ? "" : `${environment}: ${error?.message}`;
}

test.each([
  ["a cluster's stack", clusterBlueprint(clusterOf("swarm"), facts)],
  ["a plain manager's stack", machineOf(clusterOf("swarm"), "control")],
  ["a control plane's stack with every setting", machineOf(clusterOf("kubernetes", everything), "control")],
  ["a worker's stack with every setting", machineOf(clusterOf("kubernetes", everything), "workers")],
])("Heat previews %s in every combination of environment files", async (_, request) => {
  for (const environment of combinationsFor(request.template))
    expect(await complaintAbout(request, environment)).toBe("");
});

// A stack's preview does not check the values in its nested templates.
test.each(Object.entries(nestedTemplates(true)))(
  "Heat previews %s on its own, with and without what is optional",
  async (_, template) => {
    const samples = {
      cidr: "10.0.0.0/24",
      dns_nameservers: ["192.0.2.53"],
      allowed_cidrs: ["192.0.2.0/24"],
      algorithm: "SOURCE_IP",
    };
    const entries = Object.entries(template.parameters).map(([name, { type, default: initial }]) => [
      name,
      samples[name] ?? (type === "number" ? 1 : "x"),
      initial,
    ]);
    for (const given of [entries, entries.filter(([, , initial]) => initial === undefined)])
      expect(await complaintAbout({ template, parameters: Object.fromEntries(given) })).toBe("");
  },
);

test.each([
  [everything, {}, /^$/],
  [{}, { image: "no-such-image" }, /workers\.image.*no-such-image/],
  [{}, { flavor: "no-such-flavor" }, /workers\.flavor.*no-such-flavor/],
  [{ boot_volume_type: "no-such-type" }, {}, /boot_volume_type.*no-such-type/],
  [{ security_groups: "web,no-such-group" }, {}, /security_groups.*no-such-group/],
])("the check of a file with %o and %o looks every name up", async (settings, workers, complaint) => {
  expect(await complaintAbout(previewOf(clusterOf("swarm", settings, workers), facts))).toMatch(complaint);
});

test("a preview can fail", async () => {
  const request = machineOf(clusterOf("swarm"), "workers");
  const resized = { ...request, parameters: { ...request.parameters, number_of_nodes: 5 } };
  expect(await complaintAbout(resized)).toContain("Resize the cluster through Keelson");
  request.template.resources.port.properties.netwrok = "net";
  expect(await complaintAbout(request)).toContain("Unknown Property netwrok");
});
