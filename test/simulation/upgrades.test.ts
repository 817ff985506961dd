/** The way up, from the record that a cluster of the first release has. */
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { KeelsonError } from "../../src/basics/errors.ts";
import { renderCauses, renderPlan, renderStatus } from "../../src/cli/output/render.ts";
import { restoreBackup } from "../../src/controller/backup/backups.ts";
import { applySpec } from "../../src/controller/edits/edits.ts";
import { asSuperuser } from "../../src/controller/edits/request.ts";
import { checkWithEngine } from "../../src/engines/index.ts";
import { explain } from "../../src/model/status/why.ts";
import { findRelease } from "../../src/releases/minors.ts";
import { parseSpec } from "../../src/spec/cluster-file.ts";
import { sha256 } from "../../src/system/digest.ts";
import { assertNothingLeaked, assertNothingLost, assertSilent } from "./checks.ts";
import { use } from "./mishaps.ts";
import { cluster, World } from "./world.ts";

const firstRelease = {
  kubernetes: "1.34.3",
  etcd: "3.4.16",
  coredns: "1.8.4",
  containerd: "host",
  runc: "host",
  cni: "host",
  pause: "1",
};
const packages = { source: "packages", reason: "KEELSON_SOURCE is packages", hint: "Set KEELSON_MIRROR." };
const runtimeArtifact = /^(containerd|ctr|runc|cni-|.*-image@)/;
const plain = (_, text) => text;

const specOf = (version?, { control = 1, ...workers } = {}) => ({
  name: cluster,
  version,
  nodeGroups: { control: { role: "control-plane", count: control }, workers: { role: "worker", count: 2, ...workers } },
});

let world: World;

const apply = (spec) => world.change("Clusters.Apply", { spec });
const plan = (spec) => world.call("Clusters.Apply", { spec, dryRun: true });
const record = () => world.state.cluster.components;
const why = async () => renderCauses(explain(await world.status()), plain, world.clock.now());
const versionsOf = (service) => [
  ...new Set([...world.machines.values()].flatMap((machine) => machine.versionOf(service) ?? [])),
];

async function upgradeEvents() {
  const { events } = await world.call("Clusters.Events", { cluster, limit: 10_000 });
  return events.map(({ message }) => message).filter((message) => /^upgrad(ing|ed) /.test(message));
}

function useSource(choice) {
  world.artifacts.source = async () => choice;
}

/** Downloads of these programs fail until the function that this returns is called. */
function withhold(pattern) {
  const { fetch } = world.artifacts;
  world.artifacts.fetch = async (ids, ...rest) => {
    const missing = ids.find((id) => pattern.test(id));
    if (missing) throw new KeelsonError("failed", `${missing} was not found`, "Check the mirror.");
    return fetch(ids, ...rest);
  };
  return () => {
    world.artifacts.fetch = fetch;
  };
}

/** The machine has the configuration and the images that the first release left. */
function leaveHostPackages({ system, containerd }) {
  system.files.set("/etc/keelson/containerd/config.toml", 'root = "/var/lib/keelson/runtime/containerd"');
  for (const name of ["pause:1", "coredns:1.8.4"]) containerd.images.add(`localhost/keelson/${name}`);
}

async function found(components, file) {
  await world.call("Clusters.List", {});
  const request = { actor: "test", levelOn: asSuperuser, confirmed: true, dryRun: false };
  const inheritance = { uuid: "old", components: () => components, seed: () => undefined };
  await world.clock.settle(world.controller.clusters.found(parseSpec(file, checkWithEngine), request, inheritance));
  await world.ready();
}

/** If the components are the hosts' own, the first machines run those, and the record has no runtime for any other. */
async function startWith(components, file = specOf("1.34")) {
  if (components.containerd !== "host") return found(components, file);
  const { machines } = world;
  machines.set = (name, machine) => {
    leaveHostPackages(machine);
    return Map.prototype.set.call(machines, name, machine);
  };
  await found(components, file);
  delete machines.set;
  await world.clock.settle(
    world.controller.deps.store.transact("old", "controller", (draft) => {
      draft.update("cluster", "", { components: { running: components, ahead: [] } });
      applySpec(draft, draft.cluster.spec, "command");
      for (const [id] of draft.entries("artifact")) if (runtimeArtifact.test(id)) draft.delete("artifact", id);
    }),
  );
  await world.ready();
}

beforeEach(() => {
  world = new World();
  world.clock.waitsForIo = false;
});

afterEach(() => {
  expect(world.violations).toEqual([]);
  world.close();
});

describe("a cluster of the first release", () => {
  test("keeps its versions through a restart of the controller, commands and autoRepair", async () => {
    await startWith(firstRelease, specOf("1.34", { count: 3, autoRepair: true }));
    const { source } = world.artifacts;
    world.artifacts.source = () => expect.unreachable("only `up` and a new machine need a source");
    world.controllerProcess.kill();
    await world.ready();
    expect(world.state.entries("artifact").filter(([id]) => runtimeArtifact.test(id))).toEqual([]);
    world.artifacts.source = source;
    await world.change("Clusters.Scale", { cluster, group: "workers", count: 4 });
    await world.change("Clusters.SetConfig", { cluster, application: "workers", set: { "max-pods": "50" } });
    await world.ready();
    await world.call("Machines.Power", { cluster, machine: "workers-0", on: false });
    await world.until(({ state, machines }) => state === "ready" && machines.some(({ name }) => name === "workers-4"));

    const joining = { ...firstRelease, containerd: "2.2.10", runc: "1.4.4", cni: "1.7.1", pause: "3.10.1" };
    expect(record()).toEqual({ running: firstRelease, ahead: [], joining });
    expect(versionsOf("etcd")).toEqual(["3.4.16"]);
    expect(world.machines.get("workers-4").versionOf("containerd")).toBe("2.2.10");
    expect(world.machines.get("workers-1").system.systemd.running("containerd")).toMatchObject({
      command: expect.stringMatching(/^\/usr\/bin\/containerd /),
      starts: 1,
    });
    expect((await world.status()).warnings).toContainEqual(expect.stringContaining("etcd 3.4.16 can lose writes"));
  });

  test("is shown the move off etcd 3.4 by its old file, makes it, and then has nothing to do", async () => {
    await startWith(firstRelease);
    expect(renderPlan(await plan(specOf("1.34")), plain)).toBe(
      [
        "sim has 6 changes:",
        "  ~ upgrade container runtime: the host's own packages → containerd 2.2.10, runc 1.4.4, CNI plug-ins 1.7.1, pause image 1 → 3.10.1; step 1 of 4, after a snapshot of etcd",
        "  ~ upgrade etcd: 3.4.16 → 3.5.36; step 2 of 4, after a snapshot of etcd",
        "  ~ upgrade etcd: 3.5.36 → 3.6.17; step 3 of 4, after a snapshot of etcd",
        "  ~ upgrade CoreDNS: 1.8.4 → 1.12.1; step 4 of 4, after a snapshot of etcd",
        "  ~ restart control: containerd, etcd, on each machine in turn",
        "  ~ restart workers: containerd, on each machine in turn",
      ].join("\n"),
    );
    expect(record().ahead).toEqual([]);

    await apply(specOf("1.34"));
    const status = await world.until(({ upgrade }) => upgrade?.stage === "moving" && upgrade.step.startsWith("etcd"));
    expect(status).toMatchObject({ state: "converging", platformReady: false });
    expect(renderStatus(status, plain, false, world.clock.now())).toContain(
      "  upgrading etcd (3.4.16 → 3.5.36)\n  then etcd (3.5.36 → 3.6.17)\n  then CoreDNS (1.8.4 → 1.12.1)\n",
    );
    expect((await plan(specOf("1.34"))).changes).toEqual([]);

    expect(await world.ready()).toMatchObject({ components: findRelease("1.34").upstream });
    expect(record()).toEqual({ running: findRelease("1.34").upstream, ahead: [] });
    expect([versionsOf("etcd"), versionsOf("containerd")]).toEqual([["3.6.17"], ["2.2.10"]]);
    expect(world.machines.get("control-0").system.list("/var/lib/etcd/snapshots")).toHaveLength(4);
    expect(world.state.entries("artifact").filter(([id]) => /@(3\.[45]\.|1\.8\.4)/.test(id))).toEqual([]);
    expect(await world.up(specOf("1.34"))).toEqual([]);
    await assertSilent(world);
  });

  test("gives a machine that `up` adds the runtime that it has shown, and then takes its steps", async () => {
    await startWith(firstRelease);
    await world.up(specOf("1.35", { count: 3 }));
    expect(record()).toEqual({ running: findRelease("1.35").upstream, ahead: [] });
    expect(world.machines.get("workers-2").system.systemd.running("containerd").starts).toBe(1);
  });

  test("chooses a joining machine's runtime again if the first choice could not be fetched", async () => {
    await startWith(firstRelease);
    withhold(/^containerd@2/);
    await world.change("Clusters.Scale", { cluster, group: "workers", count: 3 });
    await world.until(({ state }) => state === "failed", 60_000);
    useSource(packages);
    await world.up(specOf("1.34", { count: 3 }));
    expect(versionsOf("containerd")).toEqual(["1.7.24"]);
  });

  test("never takes a machine that has joined back to an older runtime, whatever the source is later", async () => {
    await startWith(firstRelease);
    await world.change("Clusters.Scale", { cluster, group: "workers", count: 3 });
    await world.ready();
    useSource(packages);
    await world.up(specOf("1.34", { count: 3 }));
    expect([versionsOf("containerd"), versionsOf("etcd")]).toEqual([["2.2.10"], ["3.5.16"]]);
  });

  test("goes to etcd 3.5 where the source is packages", async () => {
    useSource(packages);
    await startWith(firstRelease);
    await world.up(specOf());
    expect(record().running).toEqual(findRelease("1.34").packages);
    expect(versionsOf("etcd")).toEqual(["3.5.16"]);
  });

  async function climb(beforeEachUp = () => undefined) {
    await startWith(firstRelease, specOf("1.34", { control: 3 }));
    await use(world, "workers-0");
    for (const version of ["1.35", "1.36", "1.37"]) {
      beforeEachUp();
      await world.up(specOf(version, { control: 3 }));
    }
    world.faults.budget = 0;
    await world.clock.advance(60_000);
    await world.ready();

    expect(record()).toEqual({ running: findRelease("1.37").upstream, ahead: [] });
    expect(["etcd", "containerd", "kube-apiserver", "kubelet"].flatMap(versionsOf)).toEqual([
      "3.7.4",
      "2.4.2",
      "1.37.2",
      "1.37.2",
    ]);
    const parts = [
      ["container", "etcd", "etcd", "Kubernetes", "CoreDNS"],
      ["container", "Kubernetes", "CoreDNS"],
      ["container", "etcd", "Kubernetes", "CoreDNS"],
    ].flat();
    expect((await upgradeEvents()).map((message) => message.split(" ", 2).join(" "))).toEqual(
      parts.flatMap((part) => [`upgrading ${part}`, `upgraded ${part}`]),
    );
    assertNothingLost(world);
    assertNothingLeaked(world);
    await assertSilent(world);
  }

  test("reaches the newest release though the controller is killed at every change of its record", async () => {
    let kills = 0;
    world.onStoreOpened = (store) =>
      store.subscribe(({ writes }) => {
        const { before, value } = writes.find(({ kind }) => kind === "cluster") ?? {};
        if (!before || JSON.stringify(before.components) === JSON.stringify(value.components)) return;
        // These changes only set the scene.
        if (value.components.running.containerd === "host" && value.components.ahead.length === 0) return;
        kills++;
        world.controllerProcess.kill();
      });
    await climb();
    // Each of the three `up`s is one change, and each of the twelve steps is three.
    expect(kills).toBe(3 + 12 * 3);
  }, 300_000);

  test("reaches the newest release among crashes of the controller and the agents", async () => {
    await climb(() => {
      world.faults.budget = 20;
    });
    expect(world.faults.struck.crash).toBeGreaterThan(0);
  }, 300_000);
});

describe("a step", () => {
  test("that the first release had begun is finished", async () => {
    await startWith({ ...firstRelease, kubernetes: "1.33.4" }, specOf("1.33"));
    const components = { previous: record().running, running: firstRelease, ahead: [], snapshot: "before-1.34.3" };
    await world.clock.settle(
      world.controller.deps.store.transact("old", "controller", (draft) => {
        const spec = { ...draft.cluster.spec, version: "1.34.3" };
        draft.update("cluster", "", { spec, applied: spec, components });
      }),
    );
    world.controllerProcess.kill();
    await world.ready();
    expect(record()).toEqual({ running: firstRelease, ahead: [] });
    expect([versionsOf("kubelet"), versionsOf("etcd")]).toEqual([["1.34.3"], ["3.4.16"]]);
  });

  test("does not begin while a machine's last report may be stale, and says what it waits for", async () => {
    await world.up(specOf("1.36"));
    world.machines.get("workers-1").silenceAgent();
    await apply(specOf("1.37"));
    await world.clock.advance(300_000);
    expect(record()).toMatchObject({ running: findRelease("1.36").upstream });
    expect(await upgradeEvents()).toEqual([]);
    expect(await why()).toMatch(/sim: waiting to upgrade container runtime .*\n {4}│ then etcd \(3\.6\.17 → 3\.7\.4\)/);
    expect(await why()).toContain("workers-1: silent");
    world.machines.get("workers-1").resumeAgent();
    expect((await world.ready()).components).toEqual(findRelease("1.37").upstream);
  });

  test("that has not begun is called off by naming the minor that runs", async () => {
    await world.up(specOf("1.36"));
    world.machines.get("workers-1").silenceAgent();
    await apply(specOf("1.37"));
    const changes = await apply(specOf("1.36"));
    expect(changes.map(({ action, kind }) => `${action} ${kind}`)).toEqual([
      "change setting",
      ...Array(4).fill("remove upgrade"),
    ]);
    world.machines.get("workers-1").resumeAgent();
    expect(await world.ready()).toMatchObject({ version: "1.36.3", components: findRelease("1.36").upstream });
  });

  test("whose download fails stops the whole way before it begins, holds up nothing else, and can be tried again", async () => {
    await world.up(specOf("1.36"));
    const mend = withhold(/^etcd@3\.7/);
    await apply(specOf("1.37"));
    await world.until(({ state }) => state === "failed", 5000);
    expect(await why()).toContain("a download failed: etcd@3.7.4 was not found. Check the mirror.");
    expect(await upgradeEvents()).toEqual([]);

    await world.change("Clusters.Scale", { cluster, group: "workers", count: 3 });
    await world.clock.runUntil(() => world.machines.get("workers-2")?.runs("kubelet"), 60_000);
    expect(versionsOf("kubelet")).toEqual(["1.36.3"]);

    mend();
    await apply(specOf("1.37", { count: 3 }));
    expect((await world.status()).state).toBe("converging");
    expect((await world.ready()).components).toEqual(findRelease("1.37").upstream);
  });

  test.each([
    ["1.36", "1.36.3"],
    [undefined, "1.36.3"],
    ["1.37", "1.37.2"],
  ])("to a mistyped patch is corrected by version %j", async (version, reached) => {
    await world.up(specOf("1.36"));
    withhold(/@1\.37\.99/);
    await apply(specOf("1.37.99"));
    await world.until(({ state }) => state === "failed", 5000);
    await world.up(specOf(version));
    expect(versionsOf("kubelet")).toEqual([reached]);
  });

  test("to a patch that does not work gives way to the next patch", async () => {
    await world.up(specOf("1.37.0"));
    for (const machine of world.machines.values()) machine.crashOn(sha256("kube-scheduler@1.37.1").slice(0, 16));
    await apply(specOf("1.37.1"));
    await world.until(({ state }) => state === "failed", 600_000);
    await world.up(specOf("1.37.2"));
    expect([versionsOf("kube-scheduler"), versionsOf("kubelet")]).toEqual([["1.37.2"], ["1.37.2"]]);
  });

  async function failToStart(version) {
    const { start } = world.provider;
    world.provider.start = async (handle, machine, agent) => {
      const made = await start(handle, machine, agent);
      world.machines.get(machine.name).crashOn(sha256(`kube-scheduler@${version}`).slice(0, 16));
      return made;
    };
    await apply(specOf(version));
    await world.until(({ state }) => state === "failed", 600_000);
  }

  test("to the next patch also mends a cluster that was never ready", async () => {
    await failToStart("1.37.1");
    await world.up(specOf("1.37.2"));
    expect(versionsOf("kube-scheduler")).toEqual(["1.37.2"]);
  });

  test.each([
    [1, 1],
    ["50%", 2],
  ])("with maxUnavailable %j drains %i at once, though every node is reported unhealthy", async (limit, expected) => {
    const workers = { count: 4, maxUnavailable: limit };
    await world.up(specOf("1.37.1", workers));
    let mostPermits = 0;
    let mostCordoned = 0;
    const isWorker = (name) => name.startsWith("workers-");
    world.controller.deps.store.subscribe(() => {
      const permits = world.state.entries("permit").filter(([name]) => isWorker(name));
      const cordoned = [...world.kubernetes.nodes].filter(([name, { spec }]) => isWorker(name) && spec?.unschedulable);
      mostPermits = Math.max(mostPermits, permits.length);
      mostCordoned = Math.max(mostCordoned, cordoned.length);
    });
    await apply(specOf("1.37.2", workers));
    await world.clock.runUntil(() => mostPermits > 0, 600_000);
    // A unit's last word on its health stands while it waits for its turn, even if the fault has passed.
    await world.clock.settle(
      world.controller.deps.store.transact(world.state.cluster.uuid, "controller", (draft) => {
        for (const { name } of draft.unitsOf("workers")) draft.update("report", name, { healthy: false });
      }),
    );
    await world.ready();
    expect({ mostPermits, mostCordoned }).toEqual({ mostPermits: 4, mostCordoned: expected });
    expect(versionsOf("kubelet")).toEqual(["1.37.2"]);
  });

  test("that has begun in a cluster that was never ready does not make it a new one, free to take any version", async () => {
    await failToStart("1.35.1");
    const { fetch } = world.artifacts;
    world.artifacts.fetch = (...request) => (record().previous ? new Promise(() => {}) : fetch(...request));
    await apply(specOf("1.35.2"));
    await world.until(() => record().previous !== undefined);
    expect(world.state.get("artifact", "kube-apiserver@1.35.2")).toEqual({});
    await expect(plan(specOf("1.37"))).rejects.toThrow("would skip a minor version");
    await expect(plan(specOf("1.34"))).rejects.toThrow("cannot be downgraded");
    expect((await plan(specOf())).changes).toEqual([]);
  });
});

describe("the source", () => {
  test("gives a new cluster its newest release, and the plan says why that is past its end of life", async () => {
    useSource(packages);
    expect(renderPlan(await plan(specOf()), plain)).toMatch(
      /kubernetes 1\.34\.3 on local.*\nwarning: Kubernetes 1\.34 reached its end of life on 2026-10-27.* because KEELSON_SOURCE is packages\. Set KEELSON_MIRROR\.$/s,
    );
    await expect(plan(specOf("1.35"))).rejects.toMatchObject({
      code: "refused",
      hint: expect.stringContaining("KEELSON_MIRROR"),
    });
    await world.up(specOf());
    expect((await world.status()).warnings).toEqual([expect.stringContaining("`keelson versions sim`")]);
    await expect(plan(specOf("1.35"))).rejects.toThrow("Kubernetes 1.35 cannot be had from packages");
  });

  test.each(["1.34", "1.37"])("lowers nothing in a cluster at %s when it changes to packages", async (version) => {
    await world.up(specOf(version));
    useSource(packages);
    expect(await world.up(specOf(version))).toEqual([]);
    expect(record().running).toEqual(findRelease(version).upstream);
  });
});

test("a cluster whose minor has left the table runs on, says what to do, and takes that step", async () => {
  const retired = { ...findRelease("1.30").upstream, kubernetes: "1.29.5" };
  await startWith(retired, specOf());
  await world.change("Clusters.Scale", { cluster, group: "workers", count: 1 });
  expect((await world.ready()).warnings).toEqual([expect.stringContaining('Set `version: "1.30"`')]);
  await world.up(specOf(undefined, { count: 1 }));
  expect(record().running).toEqual(retired);
  await expect(plan(specOf("1.31"))).rejects.toThrow("would skip a minor version");
  await world.up(specOf("1.30", { count: 1 }));
  expect(versionsOf("kubelet")).toEqual(["1.30.3"]);
});

test("`versions` lists what `up` would do with each version that is worth writing", async () => {
  await startWith({ ...findRelease("1.34").packages, kubernetes: "1.34.1" });
  const { options, ...standing } = await world.call("Clusters.Versions", { cluster });
  expect(standing).toMatchObject({ components: { kubernetes: "1.34.1" }, endOfLife: "2026-10-27", support: "ended" });
  expect(options.map(({ version }) => version)).toEqual([null, "1.34.3", "1.35"]);
  for (const { version, steps } of options) {
    const { changes } = await plan(specOf(version ?? "1.34"));
    const planned = changes.filter(({ kind }) => kind === "upgrade");
    expect(planned.map(({ name, detail }) => `${name} (${detail.split(";")[0]})`)).toEqual(steps);
  }
  useSource(packages);
  expect((await world.call("Clusters.Versions", { cluster })).options.at(-1)).toEqual({
    version: "1.35",
    steps: [],
    obstacle: expect.stringContaining("Set KEELSON_MIRROR."),
  });
});

describe("a backup", () => {
  /** Only the header matters to the choice of versions, so the snapshot is empty. */
  async function restore(version, components?) {
    await world.call("Clusters.List", {});
    const snapshot = { sha256: sha256(""), size: 0 };
    const header = { spec: specOf(version), components, authorities: {}, secrets: {}, snapshot, images: [] };
    const content = (async function* () {
      yield Buffer.from(`${JSON.stringify(header)}\n`);
    })();
    const { clusters, deps } = world.controller;
    const clusterFiles = { ...deps.clusterFiles, blobsOf: () => ({ addStream: async () => snapshot }) };
    await world.clock.settle(restoreBackup({ clusters, deps: { ...deps, clusterFiles } }, "test", content));
    return record().running;
  }

  test.each(["1.30.3", "1.34.3"])("of the first release at %s restores onto its release's etcd", async (version) => {
    expect(await restore(version)).toEqual(findRelease(version).upstream);
  });

  test("of a minor that has left the table restores at that minor", async () => {
    expect(await restore("1.29.5")).toMatchObject({ kubernetes: "1.29.5", etcd: "3.5.36" });
  });

  test("from the middle of an upgrade restores onto the etcd that made it", async () => {
    expect(await restore("1.36.3", { ...findRelease("1.36").upstream, etcd: "3.7.4" })).toMatchObject({
      etcd: "3.7.4",
    });
  });

  test("is refused by a source whose etcd is older, and leaves no cluster", async () => {
    useSource(packages);
    await expect(restore("1.34.3", findRelease("1.34").upstream)).rejects.toThrow(
      "etcd 3.6.17, which made this backup",
    );
    expect(world.state).toBeUndefined();
  });
});
