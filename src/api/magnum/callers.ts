/** Who may use Magnum's API: the controller's superusers, and with Magnum's own policy the users of a Keystone. */
import { userActor } from "../../controller/identity/actors.ts";
import { holderOf } from "../../controller/identity/tokens.ts";
import type { Tenant } from "../../controller/tenants/tenants.ts";
import { tenantName } from "../../model/state/access-list.ts";
import { superuser } from "../http/access.ts";
import type { Access, Exchange } from "../http/route.ts";
import { forbidden, invalid, type MagnumCaller } from "./call.ts";

/** Each role includes those before it. Older clouds call a member `_member_`. */
const roles = { reader: /^(reader|_?member_?|admin)$/i, member: /^(_?member_?|admin)$/i, admin: /^admin$/i } as const;

export const hasRole = (tenant: Tenant, role: keyof typeof roles): boolean =>
  tenant.roles.some(({ name }) => roles[role].test(name));

/** The owner's password and a login's token come in the same header as Keystone's tokens, and must never be sent there. */
const isKeelsons = (token: string): boolean => /^[\w-]{43}$/.test(token) || holderOf(token) !== undefined;

async function keystoneTokenOf({
  controller: { tenants },
  request: { headers },
}: Exchange): Promise<string | undefined> {
  await tenants.ready;
  const token = String(headers["x-auth-token"] ?? "");
  if (!tenants.settings || !token || isKeelsons(token) || /^Basic /i.test(headers.authorization ?? "")) return;
  if (!/^[!-~]{1,8192}$/.test(token)) throw invalid("X-Auth-Token does not hold a token.");
  return token;
}

/** Magnum's templates and its default cloud belong to no one cluster, so no cluster's grant is enough. */
const superusers = superuser("Magnum's API");

function withRole(role: "reader" | "member"): Access<MagnumCaller> {
  return async (exchange, logIn) => {
    const { tenants } = exchange.controller;
    const token = await keystoneTokenOf(exchange);
    if (!token) {
      const { name, actor } = await superusers(exchange, logIn);
      return { id: name, actor, project: null, isAdmin: true };
    }
    const tenant = await tenants.authenticate(token);
    if (!tenant) throw forbidden("The token is not for a project. Name one when you log in.");
    if (!hasRole(tenant, role)) throw forbidden(`This needs the role ${role} in the project.`);
    const { user, project } = tenant;
    const isAdmin = project === tenants.settings?.adminProject && hasRole(tenant, "admin");
    return { id: user, actor: userActor(tenantName(user)), project, isAdmin, tenant };
  };
}

export const readers = withRole("reader");
export const members = withRole("member");

export const admins: Access<MagnumCaller> = async (exchange, logIn) => {
  const caller = await members(exchange, logIn);
  if (!caller.isAdmin) throw forbidden("This needs an admin of the cloud.");
  return caller;
};
