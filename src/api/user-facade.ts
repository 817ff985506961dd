import type { User } from "../controller/users.ts";
import { holderOf } from "../controller/users.ts";
import { demand } from "../model/access.ts";
import { KeelsonError } from "../model/errors.ts";
import type { UserSummary } from "../rpc/user-methods.ts";
import type { Handlers, OfFacade, UserCall } from "./handlers.ts";

const tokenLifetime = 30 * 86_400_000;

function summaryOf({ controller }: UserCall, [name, { superuser, grants }]: [string, User]): UserSummary {
  const access = Object.entries(grants).flatMap(([uuid, level]) => {
    const state = controller.deps.store.cluster(uuid);
    return state ? [[state.cluster.name, level]] : [];
  });
  return { name, superuser, access: Object.fromEntries(access) };
}

/** Users belong to no cluster, so who changed them is in the controller's log. */
function logged({ controller, name }: UserCall, message: string): Record<string, never> {
  controller.deps.logger.info({ by: name }, message);
  return {};
}

export const userHandlers: Handlers<OfFacade<"Users">> = {
  "Users.Me"(_, call) {
    const me = call.controller.users.all().find(([name]) => name === call.name);
    if (!me) throw new KeelsonError("unauthorized", "not logged in");
    return summaryOf(call, me);
  },
  "Users.List": (_, call) => ({ users: call.controller.users.all().map((entry) => summaryOf(call, entry)) }),
  async "Users.Add"({ user, password, superuser }, call) {
    await call.controller.users.add(user, password, superuser);
    return logged(call, `added the ${superuser ? "superuser" : "user"} ${user}`);
  },
  async "Users.Remove"({ user }, call) {
    await call.controller.users.remove(user);
    return logged(call, `removed the user ${user}`);
  },
  async "Users.SetPassword"({ user, password, old }, call) {
    const { users } = call.controller;
    const isOwn = user === call.name && !call.levelOn() && !holderOf(old) && (await users.verify(user, old));
    if (!isOwn) demand(call.levelOn(), { level: "superuser", what: "Setting a password without giving the old one" });
    await users.setPassword(user, password);
    return logged(call, `set the password of ${user}`);
  },
  async "Users.Grant"({ cluster, user, level }, { controller: { clusters, users, deps }, actor }) {
    const { uuid } = clusters.require(cluster).cluster;
    if (users.levelOf(user, uuid) === level && level) return {};
    await users.setGrant(user, uuid, level);
    await deps.store.transact(uuid, actor, (draft) =>
      draft.record(cluster, level ? `gave ${user} ${level} access` : `revoked the access of ${user}`),
    );
    return {};
  },
  async "Users.Token"(_, { controller: { users, deps }, name, token }) {
    const lifetime = token ? (users.expiryOf(name, token) ?? 0) - deps.clock.now() : tokenLifetime;
    return { token: await users.issueToken(name, lifetime) };
  },
  async "Users.Logout"(_, { controller, name, token }) {
    if (token) await controller.users.dropToken(name, token);
    return {};
  },
  "Users.Ticket": (_, { controller, name }) => ({ ticket: controller.users.issueTicket(name) }),
};
