/** How the simulation asks for a restore in place, and crashes it. */
import assert from "node:assert/strict";
import { requestRestore } from "../../../src/controller/restore/request.ts";
import { isRestoring } from "../../../src/model/state/restore.ts";
import { sha256 } from "../../../src/system/digest.ts";
import { cluster } from "../world.ts";

const never = () => new Promise(() => undefined);

/** A snapshot's content is its name. The models keep what it stands for, by its digest. */
export function sourceOf(world, name, header = {}) {
  return {
    name,
    moment: "then",
    header: { clusterUuid: world.state.cluster.uuid, authorities: {}, snapshot: { sha256: sha256(name) }, ...header },
    snapshot: (async function* () {
      yield name;
    })(),
    close: async () => undefined,
  };
}

/** Returns the plan, once it is stored. */
export function beginRestore(world, name, header?) {
  world.promises.excused = true;
  const request = { actor: "test", confirmed: true, dryRun: false, levelOn: () => "superuser" };
  return world.clock.settle(requestRestore(world.controller, world.state, request, sourceOf(world, name, header)));
}

export async function untilStage(world, stage) {
  const reached = () => world.state?.cluster.restore?.stage;
  await world.clock.runUntil(() => reached() === stage, 1_800_000);
  assert.equal(reached(), stage);
}

export async function power(world, machine, on) {
  await world.call("Machines.Power", { cluster, machine: machine.name, on });
  assert.ok(await world.clock.runUntil(() => machine.powered === on, 60_000));
}

export async function restore(world, name) {
  await beginRestore(world, name);
  await untilStage(world, "done");
}

/**
 * For as long as a restore is under way, the controller is killed after each commit that moves it on, and each agent both
 * before and after each thing that it does to its machine for the first time. Returns the crashes, as they come.
 */
export function crashAtEveryStep(world) {
  const crashes = new Set<string>();
  const isFirst = (step) => world.state && isRestoring(world.state.cluster) && !crashes.has(step) && crashes.add(step);
  for (const machine of world.machines.values()) {
    for (const method of ["write", "remove", "run"]) {
      const act = machine.system[method].bind(machine.system);
      machine.system[method] = async (subject, ...rest) => {
        // Some names hold the time, and would be new at each try.
        const step = `${machine.name} ${method} ${subject}`.replace(/\d{6,}/g, "");
        const crashes = (moment) => !/systemctl,show|journalctl/.test(step) && isFirst(`${moment} ${step}`);
        if (crashes("before")) return machine.agent.kill() ?? never();
        const result = await act(subject, ...rest);
        return crashes("after") ? (machine.agent.kill() ?? never()) : result;
      };
    }
  }
  const watch = (store) =>
    store.subscribe(({ writes }) => {
      const stage = writes.find(({ kind }) => kind === "cluster")?.value?.restore?.stage;
      if (stage && isFirst(`controller ${stage}`)) world.controllerProcess.kill();
    });
  world.onStoreOpened = watch;
  watch(world.controller.deps.store);
  return crashes;
}
