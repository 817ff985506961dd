/** Juju's `Secrets` facade, version 2: users' own secrets, and a list that has the charms' too. */
import { KeelsonError } from "../../basics/errors.ts";
import { describeSecret, listSecrets, revealSecret } from "../../controller/secrets/listing.ts";
import {
  addUserSecret,
  grantUserSecret,
  removeUserSecret,
  revokeUserSecret,
  updateUserSecret,
} from "../../controller/secrets/user-secrets.ts";
import { demand } from "../../model/access/access.ts";
import { contentFromBase64, contentInBase64 } from "../../model/secrets/content.ts";
import type { Data } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import { bulk } from "../../operators/facade.ts";
import { toItemError } from "../../rpc/envelope.ts";
import type { SecretSummary } from "../../rpc/secret-methods.ts";
import { newSecretId } from "../../sdk/secrets.ts";
import { type Handlers, modelOf, type OfFacade } from "../facades/handlers.ts";
import { edit } from "./edit.ts";
import { keyOf, unitTag } from "./model-status.ts";

/** The model owns a user's secret. */
function tagOf(state: State, party: string | null): string {
  if (party === null) return `model-${state.cluster.uuid}`;
  return party.includes("/") ? unitTag(party) : `application-${party}`;
}

function scopeOf(state: State, id: string | null): string {
  const relation = id === null ? undefined : state.get("relation", id);
  return relation ? `relation-${keyOf(relation).replaceAll(":", ".").replace(" ", "#")}` : tagOf(state, null);
}

function revealed(state: State, uri: string, revision: number | undefined): object {
  try {
    return { data: contentInBase64(revealSecret(state, uri, revision)) };
  } catch (error) {
    if (!(error instanceof KeelsonError)) throw error;
    return { error: toItemError(error) };
  }
}

function secretResult(state: State, secret: SecretSummary): object {
  return {
    uri: secret.uri,
    version: 1,
    "owner-tag": tagOf(state, secret.owner),
    label: secret.name ?? undefined,
    description: secret.description || undefined,
    "latest-revision": secret.revision,
    "rotate-policy": secret.rotation ?? undefined,
    "next-rotate-time": secret.rotatesAt ?? undefined,
    "latest-expire-time": secret.expiresAt ?? undefined,
    "create-time": secret.createdAt ?? undefined,
    "update-time": secret.updatedAt ?? undefined,
    revisions: secret.revisions.map(({ revision, createdAt, expiresAt }) => ({
      revision,
      "backend-name": "internal",
      "create-time": createdAt ?? undefined,
      "update-time": createdAt ?? undefined,
      "expire-time": expiresAt ?? undefined,
    })),
    access: secret.grants.map(({ reader, relation }) => ({
      "target-tag": tagOf(state, reader),
      "scope-tag": scopeOf(state, relation),
      role: "view",
    })),
  };
}

/** Juju's commands have no flags for these, and no hook would tell anybody that the time had come. */
function refuseSchedule(item: { readonly "rotate-policy": string; readonly "expire-time": string }): void {
  if (item["expire-time"] || !["", "never"].includes(item["rotate-policy"]))
    throw new KeelsonError("refused", "a user's secret has no expiry or rotation");
}

const contentOf = ({ data }: { data: Data }): Data | undefined =>
  Object.keys(data).length > 0 ? contentFromBase64(data) : undefined;

export const jujuSecretHandlers: Handlers<OfFacade<"Secrets">> = {
  "Secrets.ListSecrets"({ "show-secrets": reveals, filter }, call) {
    const state = modelOf(call);
    if (reveals) demand(call.levelOn(call.model), { level: "admin", what: "Seeing a secret's content" });
    const secrets = (filter.uri ? [describeSecret(state, filter.uri)] : listSecrets(state)).filter(
      ({ name, owner }) =>
        (!filter.label || name === filter.label) &&
        (!filter["owner-tag"] || tagOf(state, owner) === filter["owner-tag"]),
    );
    return {
      results: secrets.map((secret) => ({
        ...secretResult(state, secret),
        value: reveals ? revealed(state, secret.uri, filter.revision || undefined) : undefined,
      })),
    };
  },

  "Secrets.CreateSecrets": ({ args }, call) =>
    bulk(args, async (item) => {
      refuseSchedule(item);
      if (item.uri) throw new KeelsonError("refused", "Keelson chooses a new secret's URI");
      const id = newSecretId();
      const content = contentFromBase64(item.content.data);
      const terms = { name: item.label || undefined, description: item.description || undefined, content };
      await edit(call, (draft) => addUserSecret(draft, id, terms));
      return { result: `secret:${id}` };
    }),

  /** python-libjuju sends empty text for what is to stay as it is. */
  "Secrets.UpdateSecrets": ({ args }, call) =>
    bulk(args, (item) => {
      refuseSchedule(item);
      const terms = {
        name: item.label || undefined,
        description: item.description || undefined,
        content: contentOf(item.content),
        autoPrune: item["auto-prune"] ?? undefined,
      };
      return edit(call, (draft) => updateUserSecret(draft, item.uri || item["existing-label"], terms));
    }),

  "Secrets.RemoveSecrets": ({ args }, call) =>
    bulk(args, ({ uri, label, revisions }) =>
      edit(call, (draft) => removeUserSecret(draft, uri || label, revisions.length > 0 ? revisions : undefined)),
    ),

  "Secrets.GrantSecret": ({ uri, label, applications }, call) =>
    bulk(applications, (name) => edit(call, (draft) => grantUserSecret(draft, uri || label, [name]))),
  "Secrets.RevokeSecret": ({ uri, label, applications }, call) =>
    bulk(applications, (name) => edit(call, (draft) => revokeUserSecret(draft, uri || label, [name]))),
};
