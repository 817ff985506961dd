/** The process in which one unit of a user's TypeScript charm runs, so that nothing it does can end the agent. */

import { join } from "node:path";
import { sdkFiles } from "../../artifacts/charm-archive.ts";
import { problemIn, runAction } from "../../host/action.ts";
import { Machine } from "../../host/host.ts";
import { type PassInputs, runPass } from "../../host/pass.ts";
import { unitPath } from "../../host/services.ts";
import type { System } from "../../host/system.ts";
import { Watches } from "../../host/watches.ts";
import { messageOf } from "../../model/errors.ts";
import { operatedAt } from "../../model/seats.ts";
import type { Context } from "../../sdk/charm.ts";
import { blocked, type Status } from "../../sdk/status.ts";
import { download } from "../credentials.ts";
import type { TurnResult } from "../driver.ts";
import { applyWorkload } from "../operator/workload.ts";
import { realSystem } from "../real-system.ts";
import { loadCharm } from "./load-charm.ts";
import type { FromCharm, Question, ToCharm } from "./messages.ts";
import { UnitDirectory } from "./unit-directory.ts";

const send = (message: FromCharm): unknown => process.send?.(message);

/** Tells the agent that the charm is at work for as long as it waits on its host. Each such wait has its own limit. */
function watched(system: System): System {
  const beating = async <T>(work: Promise<T>): Promise<T> => {
    const timer = setInterval(() => send({ type: "alive" }), 1000);
    return work.finally(() => clearInterval(timer));
  };
  return {
    ...system,
    run: (...args) => beating(system.run(...args)),
    request: (request) => beating(system.request(request)),
    install: (blob, path) => beating(system.install(blob, path)),
  };
}

/** A unit may touch only the services that it made. They are recorded first, so that they go when it does. */
function confined(context: Context, directory: UnitDirectory): Context {
  const { host } = context;
  const claim = async (name: string): Promise<void> => {
    if (operatedAt(host.nodeName)) throw new Error("an operator has no services. Use `workload`.");
    if (directory.services().includes(name)) return;
    if (!/^[a-z][a-z0-9-]{0,99}$/.test(name))
      throw new Error(`"${name}" is not a name of lower-case letters, digits and hyphens`);
    if (host.read(unitPath(name)) !== undefined) throw new Error(`the service ${name} belongs to something else`);
    await directory.addService(name);
  };
  const service: typeof host.service = (spec) => claim(spec.name).then(() => host.service(spec));
  const removeService = (name: string): Promise<void> => claim(name).then(() => host.removeService(name));
  return { ...context, host: { ...host, service, removeService } };
}

async function take(inputs: PassInputs): Promise<TurnResult> {
  const action = inputs.unit.guest?.action;
  if (action) {
    await inputs.commit({ unit: inputs.unit.name, action: { id: action.id, state: "running" } });
    return { commit: await runAction(inputs, action), busy: true, retryIn: 0 };
  }
  const { commit, retryIn } = await runPass(inputs);
  return { commit, retryIn, busy: retryIn !== undefined && ["waiting", "maintenance"].includes(commit.status.kind) };
}

export function serveCharm(path: string): void {
  const directory = new UnitDirectory(path);
  const own = loadCharm(join(directory.charm, sdkFiles.code));
  const stated = (status: Status | undefined): Status => {
    if (typeof status?.kind !== "string") throw new Error("the charm returned no status");
    return status;
  };
  const charm: typeof own = {
    ...own,
    async reconcile(context) {
      const problem = problemIn(own.options, context.config);
      return problem ? blocked(`the option ${problem}`) : stated(await own.reconcile(confined(context, directory)));
    },
    remove: own.remove && (async (context) => stated(await own.remove?.(confined(context, directory)))),
    actions: Object.fromEntries(
      Object.entries(own.actions ?? {}).map(([name, action]) => [
        name,
        { ...action, run: (context, params) => action.run(confined(context, directory), params) },
      ]),
    ),
  };
  const machine = new Machine(watched(realSystem(download)));
  const waiting = new Map<number, (answer: Extract<ToCharm, { type: "answer" }>) => void>();
  let asked = 0;
  const ask = <T>(question: Question): Promise<T> =>
    new Promise((resolve, reject) => {
      waiting.set(++asked, ({ value, error }) =>
        error === undefined ? resolve(value as T) : reject(new Error(error)),
      );
      send({ ...question, id: asked });
    });
  const lasting: Omit<PassInputs, "unit" | "surroundings"> = {
    ...{ charm, machine, applyWorkload, memory: new Map(), signal: new AbortController().signal },
    watches: new Watches(machine.system, () => send({ type: "wake" })),
    commit: (commit) => ask({ type: "commit", commit }),
    sign: (profile, publicKey) => ask({ type: "sign", profile, publicKey }),
  };
  process.on("disconnect", () => process.exit());
  process.on("message", (message: ToCharm) => {
    if (message.type === "answer") {
      waiting.get(message.id)?.(message);
      return void waiting.delete(message.id);
    }
    take({ ...lasting, unit: message.unit, surroundings: message.surroundings }).then(
      (result) => send({ type: "done", result }),
      (error: unknown) => send({ type: "failed", message: messageOf(error) }),
    );
  });
}
