import fc from "fast-check";
import { expect, test } from "vitest";
import { checkWithEngine } from "../../engines/index.ts";
import { parseSpec } from "../../spec/cluster-file.ts";
import { blueprintOf } from "./blueprint.ts";
import { heldTemplateSchema, serversIn, serversWanted } from "./held-servers.ts";

const small = { flavor: "small", image: "debian" };
const spec = parseSpec(
  {
    name: "demo",
    provider: { type: "openstack", externalNetwork: "public" },
    nodeGroups: {
      control: { role: "control-plane", ...small },
      workers: { role: "worker", ...small, volumeSize: "5G" },
    },
  },
  checkWithEngine,
);
const cloud = { controllerUrl: "", publicKey: "key", hasOctavia: false, ca: "", verifyCa: true, authUrl: "" };
const machine = (name, more = {}) => ({
  name,
  group: name.replace(/-\d+$/, ""),
  life: "alive",
  createdAt: 1,
  architecture: "amd64",
  shape: small,
  ...more,
});
const requestFor = (machines) => blueprintOf({ uuid: "uuid", spec, firstGroup: "workers", machines, cloud }).request;

/** Heat gives the template back as it was sent, and every parameter as text. */
function heldAfter(machines) {
  const { template, parameters } = JSON.parse(JSON.stringify(requestFor(machines)));
  const shown = Object.fromEntries(Object.entries(parameters).map(([name, value]) => [name, String(value)]));
  return serversIn(heldTemplateSchema.parse(template), shown);
}

const namesOf = (servers) => servers.map(({ name }) => name);

test("a server that the store has forgotten is asked for again with just the shape that it has", () => {
  const shape = fc.record(
    {
      flavor: fc.constantFrom("small", "large"),
      image: fc.constantFrom("debian", "ubuntu"),
      volumeSize: fc.constantFrom(5, 20),
      volumeType: fc.constant("fast"),
      zone: fc.constant("north"),
    },
    { requiredKeys: ["flavor", "image"] },
  );
  fc.assert(
    fc.property(fc.array(shape, { maxLength: 4 }), fc.nat(4), (shapes, remembered) => {
      const machines = [machine("control-0"), ...shapes.map((each, at) => machine(`workers-${at}`, { shape: each }))];
      const kept = heldAfter(serversWanted(machines.slice(0, 1 + remembered), heldAfter(machines)));
      expect(Object.fromEntries(kept.map((server) => [server.name, server.shape]))).toEqual(
        Object.fromEntries(machines.map((each) => [each.name, { ...each.shape }])),
      );
    }),
    { seed: 1, numRuns: 50 },
  );
});

test("a server goes when its machine's removal is on record, or when the cloud has refused to make it", () => {
  const held = heldAfter(["control-0", "workers-0", "workers-1", "workers-2"].map((name) => machine(name)));
  const machines = [
    machine("control-0"),
    machine("workers-0", { life: "dead" }),
    machine("workers-1", { architecture: undefined, fault: { permanent: true } }),
  ];
  expect(namesOf(serversWanted(machines, held))).toEqual(["control-0", "workers-2"]);
});

test("a name that is given out again neither rebuilds its server nor gives it up, until the machine is removed", () => {
  const held = heldAfter([machine("workers-0")]);
  const again = machine("workers-0", { createdAt: 2, architecture: undefined, shape: { ...small, image: "ubuntu" } });
  for (const each of [again, { ...again, fault: { permanent: true } }])
    expect(heldAfter(serversWanted([each], held))).toEqual(held);
  expect(serversWanted([{ ...again, life: "dead" }], held)).toEqual([]);
});

test("a mistake in the shape of a server that has not come up can still be mended", () => {
  const mended = machine("workers-0", { architecture: undefined, shape: { ...small, image: "ubuntu" } });
  expect(serversWanted([mended], heldAfter([machine("workers-0")]))).toEqual([mended]);
});
