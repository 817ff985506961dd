/** Finds this home's controller, and starts one in the background if need be. */

import { existsSync } from "node:fs";
import { KeelsonError } from "../basics/errors.ts";
import { quote } from "../basics/suggest.ts";
import type { RpcClient } from "../rpc/client.ts";
import { type Credentials, dial } from "../rpc/dial.ts";
import { pause, systemClock } from "../system/clock.ts";
import { readIfPresent, writeAtomically } from "../system/files.ts";
import { type Home, homeAt, readConfig, readLogin } from "../system/home.ts";
import { hasHadStore } from "../system/lost-store.ts";
import { onDemandFlags, spawnController } from "./spawn-controller.ts";

export interface Link {
  readonly client: RpcClient;
  readonly credentials: Credentials;
}

/** Only the active controller answers, so all addresses are tried at once. */
export async function connectIfRunning(home: Home = homeAt()): Promise<Link | undefined> {
  const login = readLogin(home);
  if (!login) return;
  const attempts = [login.url, ...(login.others ?? [])].map(async (url) => {
    const credentials = { url, ca: login.ca, tag: `user-${login.user}`, password: login.password };
    return { client: await dial(credentials), credentials };
  });
  try {
    const link = await Promise.any(attempts);
    for (const attempt of attempts)
      attempt.then(
        (other) => other === link || other.client.close(),
        () => undefined,
      );
    return link;
  } catch (all) {
    const refusal = (all as AggregateError).errors.find(
      (error) => !(error instanceof KeelsonError && error.code === "unavailable"),
    );
    if (refusal?.code === "unauthorized" && login.remote)
      throw new KeelsonError("unauthorized", `the login of ${login.user} has ended`, "Run `keelson login` again.");
    if (refusal) throw refusal;
  }
}

async function lendSshAgent({ sshAgent }: Home): Promise<void> {
  const socket = process.env.SSH_AUTH_SOCK;
  // With a full disk the controller goes on with the one that it knows.
  if (socket && socket !== readIfPresent(sshAgent)) await writeAtomically(sshAgent, socket).catch(() => undefined);
}

/** A shared home's controllers are run by others, or stand in for one another, so a command waits for one and starts none. */
export const isShared = (home: Home = homeAt()): boolean => !!(readLogin(home)?.remote ?? readConfig(home).database);

export async function connect(flags: readonly string[] = onDemandFlags): Promise<Link> {
  const home = homeAt();
  for (const deadline = Date.now() + 30_000; ; ) {
    const link = await connectIfRunning(home);
    if (link) {
      if (!readLogin(home)?.remote) await lendSshAgent(home);
      return link;
    }
    const failure = isShared(home) ? undefined : await spawnController(home, flags);
    if (failure && failure.code !== "locked") throw failure;
    if (Date.now() > deadline) {
      if (isShared(home))
        throw new KeelsonError(
          "unavailable",
          `no controller answers at ${readLogin(home)?.url}`,
          "Start one: keelson controller start",
        );
      const hint = "If it was started in another network namespace, run this command there.";
      throw new KeelsonError("unavailable", `the controller of ${home.directory} is running and does not answer`, hint);
    }
    // Another controller has the home, and is either starting or stopping.
    if (failure || isShared(home)) await pause(systemClock, 200);
  }
}

/** The controller will not end with its last cluster, even if an earlier command started it for its own sake. */
export async function connectToStay(flags: readonly string[] = []): Promise<Link> {
  const link = await connect(flags);
  if (!isShared()) await link.client.call("Keelson.Stay", {});
  return link;
}

/** A store that has been lost counts too, so that the controller gets to say so. */
export const hasStore = (): boolean => existsSync(homeAt().database) || isShared() || hasHadStore(homeAt());

/** Connects for a command about an existing cluster. A home that has never had one is left untouched. */
export function connectFor(cluster: string): Promise<Link> {
  if (!hasStore())
    throw new KeelsonError(
      "not-found",
      `cluster ${quote(cluster)} not found`,
      `There are none in ${homeAt().directory}.`,
    );
  return connect();
}
