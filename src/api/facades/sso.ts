import { KeelsonError } from "../../basics/errors.ts";
import { quote, suggestion } from "../../basics/suggest.ts";
import { serversOf as apiServersOf, clientTrustOf } from "../../controller/identity/signing.ts";
import { authorityProblem } from "../../engines/registries.ts";
import { callbackPath, commandRedirect } from "../../oidc/settings.ts";
import { defaultClaims, issuerProblem, providerNameProblem } from "../../spec/settings/identity-provider.ts";
import { type Handlers, type OfFacade, serversOf } from "./handlers.ts";
import { enforce } from "./users.ts";

function refuse(what: string, problem: string | undefined): void {
  if (problem) throw new KeelsonError("invalid", `${what}: ${problem}`);
}

const scopeProblem = (scope: string): string | undefined =>
  /^[!#-[\]-~]+$/.test(scope) ? undefined : `${quote(scope)} is not one. Separate them with commas.`;

export const ssoHandlers: Handlers<OfFacade<"Sso">> = {
  async "Sso.Set"({ superusers, ...given }, call) {
    const { usernameClaim = defaultClaims.usernameClaim, groupsClaim = defaultClaims.groupsClaim } = given;
    refuse("the issuer", issuerProblem(given.issuer));
    refuse("the client's id", providerNameProblem(given.clientId));
    if (given.ca !== undefined) refuse("the CA's file", authorityProblem(given.ca, ""));
    for (const claim of [usernameClaim, groupsClaim]) refuse("the claim", providerNameProblem(claim));
    for (const group of superusers) refuse("the group", providerNameProblem(group));
    for (const scope of given.scopes ?? []) refuse("the scopes", scopeProblem(scope));
    const { sso, deps } = call.controller;
    await sso.configure({ ...given, usernameClaim, groupsClaim }, [...new Set(superusers)], call.actor);
    return enforce(call, deps.store.clusters());
  },

  async "Sso.Get"(_, { controller, daemon }) {
    const { sso, users, deps } = controller;
    const { clientSecret, ca, ...shown } = (await sso.require()).settings;
    const grants = users.groupAccess.grants.flatMap(({ group, cluster, level }) => {
      const state = deps.store.cluster(cluster);
      return state ? [{ group, cluster: state.cluster.name, access: level }] : [];
    });
    const ofDashboards = serversOf(controller, daemon).map((url) => new URL(callbackPath, url).href);
    return {
      ...shown,
      hasClientSecret: Boolean(clientSecret),
      hasCa: Boolean(ca),
      superusers: users.groupAccess.superusers,
      grants,
      redirectUris: [...ofDashboards, commandRedirect],
      problem: sso.problem,
    };
  },

  async "Sso.Remove"(_, call) {
    await call.controller.sso.remove(call.actor);
    return enforce(call, call.controller.deps.store.clusters());
  },

  async "Sso.Grant"({ cluster, group, level }, call) {
    const { clusters, users, sso, deps } = call.controller;
    const state = clusters.require(cluster);
    const { uuid } = state.cluster;
    refuse("the group", providerNameProblem(group));
    await sso.require();
    await users.changeGroupAccess(call.actor, (access) => {
      const ofCluster = access.grants.filter((grant) => grant.cluster === uuid);
      const held = ofCluster.find((grant) => grant.group === group);
      if (!held && !level) {
        const groups = ofCluster.map((grant) => grant.group);
        throw new KeelsonError(
          "not-found",
          `the group ${quote(group)} has no grant on ${cluster}`,
          suggestion(group, groups),
        );
      }
      if (held?.level === level) return;
      const others = access.grants.filter((grant) => grant !== held && deps.store.cluster(grant.cluster));
      return {
        access: { ...access, grants: level ? [...others, { group, cluster: uuid, level }] : others },
        message: level
          ? `gave the group ${quote(group)} ${level} access to ${cluster}`
          : `revoked the access of the group ${quote(group)} to ${cluster}`,
      };
    });
    return enforce(call, [state]);
  },

  async "Sso.ClusterAccess"({ cluster }, { controller }) {
    const state = controller.clusters.require(cluster);
    const { uuid, spec } = state.cluster;
    const { oidc } = spec.kubernetes ?? {};
    if (!oidc)
      throw new KeelsonError("refused", `${cluster} takes no provider's tokens`, "Add kubernetes.oidc to its file.");
    await controller.statuses.awaitAgents(state);
    const servers = apiServersOf(
      state,
      (unit) => state.get("report", unit)?.healthy === true,
      (machine) => controller.agents.presenceOf(uuid, machine).connected,
    );
    if (servers.length === 0)
      throw new KeelsonError("failed", `${cluster} has no control plane yet`, `See \`keelson why ${cluster}\`.`);
    const provider = { issuer: oidc.issuer, clientId: oidc.clientId, ca: oidc.ca };
    return { ca: clientTrustOf(state), servers, provider };
  },
};
