/** The process in which one unit of a user's TypeScript charm runs, so that nothing it does can end the agent. */

import { join } from "node:path";
import { sdkFiles } from "../../artifacts/charm-archive.ts";
import { messageOf } from "../../basics/errors.ts";
import { Machine } from "../../host/host.ts";
import { clip, type PassInputs } from "../../host/pass.ts";
import type { System } from "../../host/system.ts";
import { Watches } from "../../host/watches.ts";
import { download } from "../credentials.ts";
import { realSystem } from "../real-system.ts";
import { UnitDirectory } from "../unit-runtime/unit-directory.ts";
import { applyWorkload } from "../workload/workload.ts";
import { loadCharm } from "./load-charm.ts";
import { type FromCharm, type Question, sendable, type ToCharm } from "./messages.ts";
import { guarded, takeTurn } from "./sdk-pass.ts";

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

export function serveCharm(path: string): void {
  const machine = new Machine(watched(realSystem(download)));
  const directory = new UnitDirectory(path, machine.system);
  const charm = guarded(loadCharm(join(directory.charm, sdkFiles.code)), directory);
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
    charm,
    machine,
    applyWorkload,
    memory: new Map(),
    signal: new AbortController().signal,
    watches: new Watches(machine.system, () => send({ type: "wake" })),
    // The size is checked here as well as in the agent, which would otherwise have to hold all of it first.
    commit: async (commit) => ask({ type: "commit", commit: sendable(commit) }),
    sign: (profile, publicKey) => ask({ type: "sign", profile, publicKey }),
  };
  process.on("disconnect", () => process.exit());
  process.on("message", (message: ToCharm) => {
    if (message.type === "answer") {
      waiting.get(message.id)?.(message);
      return void waiting.delete(message.id);
    }
    const { type: _, ...turn } = message;
    takeTurn({ ...lasting, ...turn })
      .then((result) => send({ type: "done", result: { ...result, commit: sendable(result.commit) } }))
      .catch((error: unknown) => send({ type: "failed", message: clip(messageOf(error)) }));
  });
}
