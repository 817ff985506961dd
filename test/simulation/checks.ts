/** What must hold of a Kubernetes cluster that has settled. */
import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { applicationOutcome } from "./application-steps.ts";
import { writesBesideRecords } from "./charm-runtime.ts";

export function assertNothingLost({ etcd, kubernetes }) {
  assert.deepEqual(etcd.lostWrites(), [], "writes that etcd had acknowledged were lost");
  kubernetes.storage.assertTruthful();
}

/** All that a user could tell two runs apart by. Addresses, subnets and keys depend on timing, so they are left out. */
export function outcomeOf(world) {
  const machines = [...world.machines.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  return {
    spec: world.state.cluster.spec,
    applications: applicationOutcome(world),
    claims: [...world.kubernetes.storage.claims].map(([name, { status }]) => `${name} ${status.phase}`).sort(),
    units: world.state
      .all("unit")
      .map(({ name, machine }) => `${name} on ${machine}`)
      .sort(),
    etcd: world.etcd.members.map(({ name, isLearner }) => `${name}${isLearner ? " (learner)" : ""}`).sort(),
    machines: machines.map((machine) => {
      const { metadata, spec, status } = world.kubernetes.nodes.get(machine.name);
      const services = [...machine.system.systemd.services.keys()].filter((name) => machine.runs(name)).sort();
      const maxPods = JSON.parse(
        machine.system.systemd.running("kubelet").files.get("/etc/keelson/kubernetes/kubelet.yaml"),
      ).maxPods;
      return {
        name: machine.name,
        services: services.map((name) => `${name} ${machine.versionOf(name) ?? ""}`),
        node: {
          labels: metadata.labels,
          taints: spec.taints ?? [],
          cordoned: Boolean(spec.unschedulable),
          status,
          maxPods,
        },
        routes: [...machine.routes.values()],
      };
    }),
  };
}

export function assertNothingLeaked(world) {
  const names = world.state
    .all("machine")
    .map(({ name }) => name)
    .sort();
  assert.deepEqual([...world.machines.keys()].sort(), names, "the provider's machines are not the store's");
  assert.deepEqual([...world.kubernetes.nodes.keys()].sort(), names, "the Nodes are not the machines");
  const machines = [...world.machines.values()];
  const [controlPlanes, workers] = [true, false].map((wanted) =>
    machines.filter((machine) => machine.isControlPlane === wanted),
  );
  assert.equal(world.etcd.members.length, controlPlanes.length, "etcd's members are not the control planes");
  for (const machine of controlPlanes)
    assert.equal(
      Object.keys(machine.tokenHashes).length,
      4 * workers.length,
      `${machine.name} accepts tokens that no worker holds`,
    );
  for (const machine of machines) {
    assert.ok(machine.network.reachesServices, `the pods of ${machine.name} cannot reach a Service`);
    assert.ok(machine.kubeletIsHeard(), `the kubelet of ${machine.name} cannot reach the API`);
    assert.equal(
      machine.routes.size,
      machines.length - 1,
      `${machine.name} does not have one route to each other node`,
    );
    // What a service was started with is what is on the disk: no restart is owed.
    for (const [name, service] of machine.system.systemd.services) {
      const stale =
        service.running &&
        [...service.command.matchAll(/\/etc\/keelson\/[\w/.-]+/g)].find(
          ([path]) =>
            !/token-(hashes|terms)|pki\/etcd/.test(path) && service.files.get(path) !== machine.system.read(path),
        );
      assert.ok(!stale, `${name} on ${machine.name} runs with an old ${stale?.[0]}`);
    }
  }
  assert.deepEqual(
    [...world.state.all("permit"), ...world.state.all("departure")],
    [],
    "a permit or a departure was left",
  );
}

export async function assertSilent(world) {
  const activity = () => ({
    revision: world.revision,
    workloadWrites: world.workloads.writes,
    nodeWrites: world.kubernetes.nodeWrites.length,
    machines: [...world.machines.values()].map(({ system }) => [
      writesBesideRecords(system),
      [...system.systemd.services.values()].map(({ starts, reloads }) => [starts, reloads]),
    ]),
  });
  // A command may have edited the spec, and the first file that says the same is then recorded.
  const { spec, applied } = world.state.cluster;
  if (!isDeepStrictEqual(spec, applied)) await world.up(spec);
  const before = activity();
  const written = [];
  const unsubscribe = world.controller.deps.store.subscribe(({ writes }) => {
    for (const { kind, id } of writes) written.push(`${kind} ${id}`);
  });
  await world.clock.advance(65_000);
  assert.deepEqual(await world.up(spec), [], "a second up had changes");
  unsubscribe();
  assert.deepEqual(activity(), before, `a settled cluster was not silent, and wrote ${JSON.stringify(written)}`);
}
