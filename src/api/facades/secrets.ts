import { describeSecret, listSecrets, revealSecret } from "../../controller/secrets/listing.ts";
import {
  addUserSecret,
  grantUserSecret,
  removeUserSecret,
  revokeUserSecret,
  updateUserSecret,
} from "../../controller/secrets/user-secrets.ts";
import { newSecretId } from "../../sdk/secrets.ts";
import { change } from "./changes.ts";
import type { Handlers, OfFacade } from "./handlers.ts";

export const secretHandlers: Handlers<OfFacade<"UserSecrets">> = {
  "UserSecrets.List": ({ cluster }, { controller }) => ({ secrets: listSecrets(controller.clusters.require(cluster)) }),

  "UserSecrets.Show": ({ cluster, secret }, { controller }) => ({
    secret: describeSecret(controller.clusters.require(cluster), secret),
  }),

  async "UserSecrets.Reveal"({ cluster, secret, revision }, { controller, actor }) {
    const state = controller.clusters.require(cluster);
    const content = revealSecret(state, secret, revision);
    const { uri } = describeSecret(state, secret);
    await controller.deps.store.transact(state.cluster.uuid, actor, (draft) => draft.record(cluster, `reveal ${uri}`));
    return { content };
  },

  async "UserSecrets.Add"(params, call) {
    const id = newSecretId();
    const plan = await change(call, params, (draft) => [
      ...addUserSecret(draft, id, params),
      ...grantUserSecret(draft, id, params.grants),
    ]);
    return { ...plan, uri: `secret:${id}` };
  },

  "UserSecrets.Update": (params, call) =>
    change(call, params, (draft) => updateUserSecret(draft, params.secret, params)),

  "UserSecrets.Grant": (params, call) =>
    change(call, params, (draft) => grantUserSecret(draft, params.secret, params.applications)),

  "UserSecrets.Revoke": (params, call) =>
    change(call, params, (draft) => revokeUserSecret(draft, params.secret, params.applications)),

  "UserSecrets.Remove": (params, call) =>
    change(call, params, (draft) => removeUserSecret(draft, params.secret, params.revision ? [params.revision] : [])),
};
