import { KeelsonError } from "../../basics/errors.ts";
import { enforceAccessList } from "../../controller/identity/access-lists.ts";
import { commandLifetime, holderOf } from "../../controller/identity/tokens.ts";
import type { User } from "../../controller/identity/users/records.ts";
import { demand } from "../../model/access/access.ts";
import type { State } from "../../model/state/state.ts";
import type { AccessChange, UserSummary } from "../../rpc/user-methods.ts";
import type { Handlers, OfFacade, UserCall } from "./handlers.ts";

const trailEventsAtOnce = 500;

function summaryOf({ controller }: UserCall, [name, { superuser, grants }]: [string, User]): UserSummary {
  const access = Object.entries(grants).flatMap(([uuid, level]) => {
    const state = controller.deps.store.cluster(uuid);
    return state ? [[state.cluster.name, level]] : [];
  });
  return { name, superuser, access: Object.fromEntries(access) };
}

function clustersOf({ controller: { deps, users } }: UserCall, user: string): State[] {
  return deps.store.clusters().filter(({ cluster }) => users.levelOf(user, cluster.uuid));
}

export async function enforce({ controller }: UserCall, clusters: readonly State[]): Promise<AccessChange> {
  const lagging = await Promise.all(clusters.map((state) => enforceAccessList(controller, state)));
  return { lagging: lagging.flat() };
}

export const userHandlers: Handlers<OfFacade<"Users">> = {
  "Users.Me"(_, call) {
    const me = call.controller.users.all().find(([name]) => name === call.name);
    if (!me) throw new KeelsonError("unauthorized", "not logged in");
    return summaryOf(call, me);
  },
  "Users.List": (_, call) => ({ users: call.controller.users.all().map((entry) => summaryOf(call, entry)) }),
  async "Users.Add"({ user, password, superuser }, call) {
    await call.controller.users.add(user, password, superuser, call.actor);
    return enforce(call, clustersOf(call, user));
  },
  async "Users.Remove"({ user }, call) {
    const clusters = clustersOf(call, user);
    await call.controller.users.remove(user, call.actor);
    return enforce(call, clusters);
  },
  async "Users.SetPassword"({ user, password, old }, call) {
    const { users } = call.controller;
    const isOwn =
      user === call.name && !call.levelOn() && !holderOf(old) && (await users.verify(user, old, call.source));
    if (!isOwn) demand(call.levelOn(), { level: "superuser", what: "Setting a password without giving the old one" });
    await users.setPassword(user, password, call.actor);
    return {};
  },
  async "Users.Grant"({ cluster, user, level }, call) {
    const { clusters, users, deps } = call.controller;
    const state = clusters.require(cluster);
    const { uuid } = state.cluster;
    // Only a superuser may list users, so a cluster's admin is offered no names but those of that cluster's own.
    const colleagues = users.all().flatMap(([name, { grants }]) => (Object.hasOwn(grants, uuid) ? name : []));
    users.require(user, call.levelOn() ? undefined : colleagues);
    if (await users.setGrant(user, uuid, level)) {
      await deps.store.transact(uuid, call.actor, (draft) =>
        draft.record(cluster, level ? `gave ${user} ${level} access` : `revoked the access of ${user}`),
      );
    }
    return enforce(call, [state]);
  },
  "Users.Token": async (_, { controller, name, token }) => ({
    token: await controller.users.tokens.issue(name, commandLifetime, token),
  }),
  async "Users.Logout"(_, { controller, name, token }) {
    if (token) await controller.users.tokens.drop(name, token);
    return {};
  },
  "Users.Ticket": (_, { controller, name, token }) => ({ ticket: controller.users.tickets.issue(name, token) }),
  "Users.Trail": async ({ after }, { controller }) => ({
    events: await controller.deps.store.trail({ after, limit: trailEventsAtOnce }),
  }),
};
