import { enforceAccessList } from "../../controller/identity/access-lists.ts";
import { credentialsVisibleTo, revokeCredentials } from "../../controller/identity/credentials.ts";
import type { Handlers, OfFacade } from "./handlers.ts";

export const credentialHandlers: Handlers<OfFacade<"Credentials">> = {
  "Credentials.List": ({ cluster }, { controller, name }) => ({
    credentials: credentialsVisibleTo(controller, controller.clusters.require(cluster), name),
  }),

  async "Credentials.Revoke"({ cluster, ids }, call) {
    const state = call.controller.clusters.require(cluster);
    const revoked = await revokeCredentials(call.controller, state, call, ids);
    return { revoked, lagging: await enforceAccessList(call.controller, state) };
  },
};
