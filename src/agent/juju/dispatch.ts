/** Runs one of a charm's programs, in the environment that Juju gives it. */

import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { formatDuration } from "../../basics/duration.ts";
import { jujuVersion } from "../../model/views/charm-info.ts";
import { endOf, inWords, killGroup } from "../unit-runtime/child.ts";
import { followOutput, type Output } from "../unit-runtime/output.ts";
import type { UnitRuntime } from "../unit-runtime/unit-runtime.ts";
import type { HookContext } from "./hook-context.ts";
import { nameOf } from "./sequence.ts";
import { installTools, withTools } from "./tool-server.ts";
import { prepareHook } from "./ubuntu/prepare-hook.ts";

/** Juju has no limit. Here a hook that hangs would hold the machine's other hooks for ever. */
export const defaultPatience = 30 * 60_000;

export interface Ending extends Output {
  /** Why the program failed, if it did. */
  readonly failure?: string;
  readonly code: number;
}

/** A command of `juju-exec` has no `path`. */
export function environmentOf({ directory }: UnitRuntime, context: HookContext, path?: string): NodeJS.ProcessEnv {
  const { unit, guest, hook, place, turn } = context;
  const { cluster, clusterUuid, proxy } = turn.surroundings;
  const departing = unit.life === "alive" ? hook?.unit : unit.name;
  return {
    HOME: "/root",
    LANG: "C.UTF-8",
    TERM: "tmux-256color",
    DEBIAN_FRONTEND: "noninteractive",
    APT_LISTCHANGES_FRONTEND: "none",
    CHARM_DIR: directory.charm,
    JUJU_CHARM_DIR: directory.charm,
    JUJU_DISPATCH_PATH: path,
    JUJU_UNIT_NAME: unit.name,
    JUJU_PRINCIPAL_UNIT: guest.principal ?? "",
    JUJU_MACHINE_ID: `${guest.machine}`,
    JUJU_MODEL_NAME: cluster,
    JUJU_MODEL_UUID: clusterUuid,
    JUJU_VERSION: jujuVersion,
    JUJU_AVAILABILITY_ZONE: "",
    JUJU_API_ADDRESSES: "",
    JUJU_SLA: "unsupported",
    CLOUD_API_VERSION: "",
    JUJU_CHARM_HTTP_PROXY: proxy?.http ?? "",
    JUJU_CHARM_HTTPS_PROXY: proxy?.https ?? "",
    JUJU_CHARM_FTP_PROXY: "",
    JUJU_CHARM_NO_PROXY: [...(proxy?.direct ?? []), ...Object.values(proxy?.nodes ?? {})].join(","),
    JUJU_HOOK_NAME: hook ? nameOf(hook) : "",
    ...(place?.relation && {
      JUJU_RELATION: place.relation.endpoint,
      JUJU_RELATION_ID: `${place.relation.endpoint}:${place.relation.id}`,
      JUJU_REMOTE_APP: place.relation.application,
      JUJU_REMOTE_UNIT: place.unit ?? "",
      JUJU_DEPARTING_UNIT: hook?.event === "departed" ? departing : undefined,
    }),
    ...(hook?.store && {
      JUJU_STORAGE_ID: hook.store,
      JUJU_STORAGE_KIND: "filesystem",
      JUJU_STORAGE_LOCATION: guest.stores?.[hook.store]?.location,
    }),
    ...(hook?.secret && {
      // Charms compare this with the value of an option, so it has the short form, as in Juju.
      JUJU_SECRET_ID: `secret:${hook.secret}`,
      JUJU_SECRET_LABEL: context.tracked.get(hook.secret)?.label ?? unit.secrets?.[hook.secret]?.label ?? "",
      JUJU_SECRET_REVISION: hook.revision?.toString(),
    }),
    ...(context.action && {
      JUJU_ACTION_NAME: guest.action?.name,
      JUJU_ACTION_UUID: guest.action?.id,
      JUJU_ACTION_TAG: `action-${guest.action?.id}`,
    }),
  };
}

/** `path` is `hooks/<name>` or `actions/<name>`. Returns nothing if the charm has no program for it. */
export async function dispatch(
  unitRuntime: UnitRuntime,
  context: HookContext,
  path: string,
): Promise<Ending | undefined> {
  const { directory, system, hookTools, jujuHome, log, patience = defaultPatience } = unitRuntime;
  const program = ["dispatch", path].map((name) => join(directory.charm, name)).find(existsSync);
  if (!program) return;
  const { signal } = context.turn;
  const execute = async (access: Record<string, string>): Promise<Ending> => {
    signal.throwIfAborted();
    const env = { ...environmentOf(unitRuntime, context, path), ...access };
    log.write(`running ${path}`);
    const child = spawn(program, [], { cwd: directory.charm, env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
    const output = followOutput(child, log);
    const limit = AbortSignal.timeout(patience);
    const kill = (): void => killGroup(child);
    for (const each of [signal, limit, context.restart.signal]) each.addEventListener("abort", kill);
    const end = await endOf(child);
    for (const each of [signal, limit, context.restart.signal]) each.removeEventListener("abort", kill);
    signal.throwIfAborted();
    const failure = limit.aborted ? `ended after ${formatDuration(patience)}` : inWords(end);
    return { ...output, code: typeof end === "number" ? end : 1, failure: end === 0 ? undefined : failure };
  };
  return unitRuntime.hookLock.run(async () => {
    await installTools(system, hookTools, jujuHome);
    const { environment, shortfalls } = await prepareHook(unitRuntime, context);
    const ending = await withTools(context, (access) => execute({ ...environment, ...access }));
    if (ending.failure) context.errors.unshift(...shortfalls);
    return ending;
  });
}
