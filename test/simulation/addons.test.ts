/** An add-on of the test's own, played through the real schema, controller, agents and charms. */
import { afterAll, afterEach, beforeEach, describe, expect, test, vi } from "vitest";

const list = "../../src/addons/index.ts";

// Other files share this process, so the product is loaded afresh here, and again for whichever file comes next.
vi.resetModules();
const { addons } = await import("../../src/addons/index.ts");
const { beacon, greetingPath, litPath } = await import("./beacon/addon.ts");

// This is the one line that adds it.
vi.doMock(list, () => ({ addons: [...addons, beacon] }));

const { programOf } = await import("../../src/artifacts/catalog.ts");
const { checkWithEngine, requireEngine } = await import("../../src/engines/index.ts");
const { addonSources } = await import("../../src/engines/programs.ts");
const { rulesOf } = await import("../../src/providers/openstack/firewall/rules.ts");
const { parseClusterFile } = await import("../../src/spec/cluster-file.ts");
const { accessFor, diffSpecs } = await import("../../src/spec/policy/diff.ts");
const { asFile } = await import("../../src/spec/export.ts");
const { declaredFields, rootField } = await import("../../src/spec/policy/field-tree.ts");
const { clusterFileSchema } = await import("../../src/spec/json-schema.ts");
const { secretsOfSpec } = await import("../../src/spec/policy/secrets.ts");
const { cluster, World } = await import("./world.ts");

afterAll(() => {
  vi.doUnmock(list);
  vi.resetModules();
});

const nodeGroups = { control: { role: "control-plane" }, workers: { role: "worker" } };

function parse(lines, groups = nodeGroups) {
  const text = `name: demo\nnodeGroups: ${JSON.stringify(groups)}\n${lines}\n`;
  return parseClusterFile(Buffer.from(text), "cluster.yaml", checkWithEngine);
}

describe("its field", () => {
  test("is parsed with its defaults, is exported, and is in the schema for editors", () => {
    const spec = parse("addons: {beacon: {port: '7171'}}");
    expect(spec.addons).toEqual({ beacon: { port: 7171, greeting: "ahoy" } });
    expect(asFile(spec).addons).toEqual(spec.addons);
    expect(JSON.stringify(clusterFileSchema().properties.addons)).toContain('"greeting"');
  });

  test("leaves the spec of a file without it as it was", () => {
    expect(parse("")).not.toHaveProperty("addons");
    expect(parse("addons: {}")).toEqual(parse(""));
  });

  test.each([
    ["addons: {becon: {}}", 'cluster.yaml:3:10  addons: unknown field "becon". Did you mean "beacon"?'],
    ["addons: {beacon: {port: 80}}", "cluster.yaml:3:25  addons.beacon.port: expected a whole number from 1024"],
    ["addons: {beacon: {port: 6443}}", "cluster.yaml:3:25  addons.beacon.port: is the API server's."],
    ["addons: {beacon: {}}\nengine: swarm", "addons.beacon: is for Kubernetes, and means nothing to a swarm."],
  ])("is refused in %j", (lines, message) => {
    expect(() => parse(lines)).toThrow(message);
  });

  test("is refused for an existing cluster", () => {
    expect(() => parse("provider: existing\naddons: {beacon: {}}", {})).toThrow(
      '"addons" has no use with an existing cluster',
    );
  });

  test("has the policy that it declares", () => {
    const before = parse("addons: {beacon: {}}");
    const needed = (lines) => diffSpecs(before, parse(lines)).map(accessFor);
    expect(needed("addons: {beacon: {greeting: hello}}")).toEqual(["write"]);
    expect(needed("addons: {beacon: {key: hunter2}}")).toEqual(["admin"]);
    expect(diffSpecs(parse(""), before)).toMatchObject([
      { field: { name: "addons.beacon", hints: { realigns: true } } },
    ]);
    expect(secretsOfSpec(parse("addons: {beacon: {key: hunter2}}"))).toEqual(["hunter2"]);
    expect(declaredFields(rootField().schema).filter(({ policy }) => !policy)).toEqual([]);
  });
});

test("its port and its paths join the host requirements of the clusters that have it", () => {
  const requirementsOf = (spec) => requireEngine(spec).hostRequirements(spec, "worker");
  const plain = requirementsOf(parse(""));
  expect(requirementsOf(parse("addons: {beacon: {port: 7171}}"))).toEqual({
    ...plain,
    ports: [...plain.ports, { number: 7171, protocol: "udp", openTo: "nodes" }],
    scratch: [...plain.scratch, "/etc/beacon"],
  });
});

test("its port is let in by the security group of a cluster on OpenStack", () => {
  const shape = { flavor: "small", image: "debian" };
  const groups = { control: { role: "control-plane", ...shape }, workers: { role: "worker", ...shape } };
  const portsOpenWith = (lines) => {
    const spec = parse(`provider: {type: openstack, externalNetwork: public}\n${lines}`, groups);
    const rules = rulesOf(spec).filter(({ group, from }) => group === "nodes" && from.group);
    return rules.map(({ port, protocol }) => `${port}/${protocol}`);
  };
  expect(portsOpenWith("addons: {beacon: {}}")).toEqual([...portsOpenWith(""), "7070/udp"]);
});

test("its program can be fetched, and its application's name is taken", () => {
  expect(programOf("beacon@2.0.1", "arm64", addonSources).release.url).toBe("https://beacon.example/2.0.1/arm64");
  expect(() => parse("addons: {beacon: {}}", { ...nodeGroups, beacon: { role: "worker" } })).toThrow(
    "is a built-in application",
  );
});

describe("in a cluster", () => {
  const image = "beacon.example/beacon:v2.0.1";
  let world;

  const apply = (addons) => world.change("Clusters.Apply", { spec: { name: cluster, nodeGroups, addons } });
  const onEachNode = (read) => [...world.machines.values()].map(read);
  const greetings = () => onEachNode(({ system }) => system.read(greetingPath));
  const light = () => world.machines.get("control-0").system.write(litPath, "", 0o644);

  beforeEach(() => {
    world = new World();
  });

  afterEach(() => {
    world.close();
    expect(world.violations).toEqual([]);
  });

  test("its image and its duty reach every node, and its health holds back ready", async () => {
    await apply({ beacon: {} });
    const unfinished = ({ checklist }) => checklist.filter(({ done }) => !done).map(({ label }) => label);
    await world.until((status) => unfinished(status).join() === "beacon");
    expect(onEachNode(({ containerd }) => containerd.pinned.has(image))).toEqual([true, true]);
    expect(greetings()).toEqual(["ahoy", "ahoy"]);

    await world.clock.advance(60_000);
    const status = await world.status();
    expect(status.state).not.toBe("ready");
    expect(status.applications.find(({ name }) => name === "beacon").units).toMatchObject([
      { status: "waiting", message: "waiting for the beacon to be lit" },
    ]);

    await light();
    expect(unfinished(await world.ready())).toEqual([]);
    await expect(apply({ beacon: { port: 7171 } })).rejects.toThrow("addons.beacon.port");
  });

  test("a file that leaves it out gets none of it", async () => {
    await apply(undefined);
    const { applications } = await world.ready();
    expect(applications.map(({ name }) => name)).not.toContain("beacon");
    expect([...world.programs.values()]).not.toContain("beacon@2.0.1");
    expect(onEachNode(({ containerd }) => containerd.pinned.has(image))).toEqual([false, false]);
    expect(greetings()).toEqual([undefined, undefined]);
  });

  test("it can be turned on and off while the cluster runs", async () => {
    const hasBeacon = ({ applications }) => applications.some(({ name }) => name === "beacon");
    await apply(undefined);
    await world.ready();
    await light();

    await apply({ beacon: {} });
    expect(hasBeacon(await world.ready())).toBe(true);
    expect(onEachNode(({ containerd }) => containerd.pinned.has(image))).toEqual([true, true]);
    expect(greetings()).toEqual(["ahoy", "ahoy"]);

    await apply(undefined);
    expect(hasBeacon(await world.ready())).toBe(false);
    expect(onEachNode(({ containerd }) => containerd.pinned.has(image))).toEqual([false, false]);
    expect(greetings()).toEqual([undefined, undefined]);
  });
});
