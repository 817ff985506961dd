/** A cluster's credential is the trust through which the controller keeps it. */
import type { Tenant } from "../../../controller/tenants/tenants.ts";
import type { State } from "../../../model/state/state.ts";
import { forbidden, type MagnumCall, type MagnumRoute } from "../call.ts";
import { members } from "../callers.ts";
import { findCluster, projectOf } from "../scope.ts";

function replaceTrust({ controller, caller }: MagnumCall, tenant: Tenant, state: State): Promise<void> {
  return controller.tenants.delegate(tenant, state.cluster.uuid, (login) =>
    controller.clusters.setCloud(state, login, caller.actor),
  );
}

/** A project must be able to delete a cluster whose maker has left it. */
export async function replaceBrokenTrust(call: MagnumCall, state: State): Promise<void> {
  const { tenant } = call.caller;
  if (tenant && tenant.project === projectOf(state) && (await call.controller.tenants.hasBrokenTrust(state)))
    await replaceTrust(call, tenant, state);
}

export const credentialRoute: MagnumRoute = {
  method: "PATCH",
  path: "/v1/credentials/*",
  access: members,
  since: 12,
  async handle(call, key) {
    const state = findCluster(call, key);
    const { uuid } = state.cluster;
    const { tenant } = call.caller;
    if (!tenant || tenant.project !== projectOf(state))
      throw forbidden(
        "Only a member of the cluster's project can give it a trust. A superuser has `keelson set-cloud`.",
      );
    // A trust holds no secret, so nothing is gained by replacing it with its like.
    if (!(await call.controller.tenants.hasTrustOf(tenant, state))) await replaceTrust(call, tenant, state);
    return { status: 202, body: { uuid } };
  },
};
