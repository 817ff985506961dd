/** Every kind of access that a route can declare. */

import { KeelsonError } from "../../basics/errors.ts";
import { quote } from "../../basics/suggest.ts";
import type { Caller } from "../../controller/identity/logins.ts";
import type { Session } from "../../controller/identity/sessions.ts";
import type { Services } from "../../controller/services.ts";
import { demand, reaches } from "../../model/access/access.ts";
import { denied } from "../../model/commits/commit.ts";
import type { Blob } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import { filesIn } from "../../model/views/resources.ts";
import { machineView } from "../../model/views/visibility.ts";
import { cloudLoginMemo } from "../../spec/cloud-login.ts";
import { requireVisible, visibleTo } from "../facades/handlers.ts";
import type { Access, Exchange } from "./route.ts";

export interface User extends Pick<Session, "levelOn"> {
  readonly controller: Services;
  readonly name: string;
  readonly actor: string;
}

export interface ClusterUser {
  readonly user: User;
  readonly state: State;
}

/** The request counts as a session of the user's, so it is cut off if their access ends while it is being answered. */
function admit({ controller, response }: Exchange, caller: Caller): User {
  if (caller.kind !== "user") throw denied();
  const { levelOn, leave } = controller.users.admit(caller, () => response.destroy());
  response.once("close", leave);
  return { controller, name: caller.name, actor: caller.actor, levelOn };
}

function decodeSegment(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw new KeelsonError("invalid", `${quote(segment)} in the path is not percent-encoded UTF-8`);
  }
}

export const anyone: Access<void> = async () => undefined;

export const anyUser: Access<User> = async (exchange, logIn) => admit(exchange, await logIn());

/** Here and below, `what` names the act in a refusal, which reads "<what> needs <level>". */
export function superuser(what: string): Access<User> {
  return async (exchange, logIn) => {
    const user = await anyUser(exchange, logIn);
    demand(user.levelOn(), { level: "superuser", what });
    return user;
  };
}

/** A superuser passes even when there is no cluster. */
export const writerOfAnyCluster: Access<User> = async (exchange, logIn) => {
  const user = await anyUser(exchange, logIn);
  const writes = (state: State): boolean => reaches(user.levelOn(state.cluster.uuid), "write");
  if (!user.levelOn() && !visibleTo(user).some(writes)) throw denied();
  return user;
};

/** The path's first star is the cluster's name. */
export function clusterAdmin(what: string): Access<ClusterUser> {
  return async (exchange, logIn) => {
    const user = await anyUser(exchange, logIn);
    const [name = ""] = exchange.segments;
    const state = requireVisible(user, decodeSegment(name));
    demand(user.levelOn(state.cluster.uuid), { level: "admin", what });
    return { user, state };
  };
}

/** A backup holds all of a cluster's secrets. Its cloud credentials reach beyond it, so they need more than its admin. */
export const backupTaker: Access<ClusterUser> = async (exchange, logIn) => {
  const { user, state } = await clusterAdmin("A backup")(exchange, logIn);
  if (state.get("memo", cloudLoginMemo))
    demand(user.levelOn(), { level: "superuser", what: "A backup that holds cloud credentials" });
  return { user, state };
};

/** The path's first star is the cluster's UUID, by which Juju's clients name a model. */
export function modelAdmin(what: string): Access<{ user: User; model: string }> {
  return async (exchange, logIn) => {
    const [model = ""] = exchange.segments;
    const user = admit(exchange, await logIn(model));
    demand(user.levelOn(model), { level: "admin", what });
    return { user, model };
  };
}

/** An agent may have only the blobs that its view names. The path's stars are its cluster's UUID and the digest. */
export const agentThatNeedsBlob: Access<{ state: State; blob: Blob }> = async ({ controller, segments }, logIn) => {
  const [model = "", digest] = segments;
  const caller = await logIn(model);
  const state = controller.deps.store.cluster(model);
  if (caller.kind !== "agent" || !state) throw denied();
  const { surroundings, units = {} } = machineView(state, caller.machine);
  const blob = [
    ...Object.values(surroundings?.images ?? {}).map((image) => image.blob),
    ...Object.values(surroundings?.artifacts ?? {}),
    ...Object.values(units).flatMap((unit) => (unit.guest ? filesIn(unit.guest) : [])),
  ].find(({ sha256 }) => sha256 === digest);
  if (!blob) throw denied();
  return { state, blob };
};
