/** The changes that users make to their own secrets, each as a function on a draft. */
import { isDeepStrictEqual } from "node:util";
import { KeelsonError } from "../../basics/errors.ts";
import { secretNameProblem } from "../../basics/names.ts";
import { quote } from "../../basics/suggest.ts";
import type { Change } from "../../model/plan/plan.ts";
import { contentOf } from "../../model/secrets/content.ts";
import { secretsOwnedBy, userSecretNamed, usersOwner } from "../../model/secrets/identity.ts";
import { putPruned, revisionsInUse } from "../../model/secrets/readers.ts";
import { stamped, withContent, withoutRevisions } from "../../model/secrets/revisions.ts";
import { bytesOf, inMebibytes, mebibyte, refuseGrowth } from "../../model/state/budgets.ts";
import type { Data, Secret } from "../../model/state/entities.ts";
import type { Draft, State } from "../../model/state/state.ts";
import { newSecretId } from "../../sdk/secrets.ts";
import type { Spec } from "../../spec/spec.ts";
import { findSecret } from "./listing.ts";

/** All of them may reach one machine's view. */
const most = { secrets: 1000, bytes: 4 * mebibyte, description: 4096 } as const;

export interface SecretFields {
  readonly name?: string;
  readonly description?: string;
  /** A key may end in `#base64`. */
  readonly content?: Data;
  readonly autoPrune?: boolean;
}

const changeOf = (action: Change["action"], id: string, { label }: Secret, detail = ""): Change => ({
  action,
  kind: "secret",
  name: label ?? `secret:${id}`,
  detail,
});

const bytesIn = (state: State): number => bytesOf([...secretsOwnedBy(state, usersOwner).values()]);

/** Returns whether anything changed. */
function store(draft: Draft, id: string, secret: Secret): boolean {
  const stored = draft.get("secret", id);
  if (isDeepStrictEqual(stored, JSON.parse(JSON.stringify(secret)))) return false;
  const before = bytesIn(draft);
  putPruned(draft, id, stamped(stored, secret, draft.now));
  if (secretsOwnedBy(draft, usersOwner).size > most.secrets)
    throw new KeelsonError("invalid", `a cluster may have at most ${most.secrets} secrets of users`);
  refuseGrowth(
    { before, after: bytesIn(draft), limit: most.bytes },
    `users' secrets may hold at most ${inMebibytes(most.bytes)} in all, with their old revisions`,
  );
  return true;
}

function withFields(state: State, id: string, secret: Secret, fields: SecretFields): Secret {
  const { name = secret.label, description = secret.description, autoPrune = secret.autoPrune } = fields;
  const problem = name !== undefined && secretNameProblem(name);
  if (problem) throw new KeelsonError("invalid", problem.replace(/\.$/, ""));
  if (name !== undefined && (userSecretNamed(state, name)?.[0] ?? id) !== id)
    throw new KeelsonError(
      "refused",
      `secret with name ${quote(name)} already exists`,
      "Update it, or choose another.",
    );
  if (description && description.length > most.description)
    throw new KeelsonError("invalid", `a secret's description may have at most ${most.description} characters`);
  const described = {
    ...secret,
    label: name,
    description: description || undefined,
    autoPrune: autoPrune || undefined,
  };
  const content = contentOf(Object.entries(fields.content ?? {}));
  if (Object.keys(content).length > 0) return withContent(described, content, revisionsInUse(state, secret));
  if (secret.revision === 0) throw new KeelsonError("invalid", "a secret needs a value", "Give it as key=value.");
  return described;
}

const blank: Secret = { owner: usersOwner, revision: 0, contents: {}, grants: {} };

/** Returns a secret that a command may change. */
function editable(state: State, reference: string): [id: string, secret: Secret] {
  const [id, secret] = findSecret(state, reference);
  if (secret.owner !== usersOwner)
    throw new KeelsonError("refused", `secret:${id} belongs to ${secret.owner}, and only its charm may change it`);
  if (secret.inFile) {
    const hint = `Edit \`secrets.${secret.label}\` there, and run \`keelson up\`.`;
    throw new KeelsonError("refused", `the secret ${secret.label} follows the cluster file`, hint);
  }
  return [id, secret];
}

export function addUserSecret(draft: Draft, id: string, fields: SecretFields): Change[] {
  const secret = withFields(draft, id, blank, fields);
  store(draft, id, secret);
  return [changeOf("add", id, secret)];
}

/** New content takes the place of all the old, as a new revision. */
export function updateUserSecret(draft: Draft, reference: string, fields: SecretFields): Change[] {
  const [id, before] = editable(draft, reference);
  const secret = withFields(draft, id, before, fields);
  const detail = secret.revision === before.revision ? "" : `revision ${secret.revision}`;
  return store(draft, id, secret) ? [changeOf("change", id, secret, detail)] : [];
}

/** With `revisions`, it removes only those. */
export function removeUserSecret(draft: Draft, reference: string, revisions: readonly number[] = []): Change[] {
  const [id, secret] = editable(draft, reference);
  const unknown = revisions.find((revision) => !secret.contents[revision]);
  if (unknown !== undefined) throw new KeelsonError("not-found", `revision ${unknown} of the secret not found`);
  const rest = withoutRevisions(secret, revisions);
  if (revisions.length === 0 || Object.keys(rest.contents).length === 0) {
    draft.delete("secret", id);
    return [{ ...changeOf("remove", id, secret), confirm: "erases the secret" }];
  }
  if (revisions.includes(secret.revision))
    throw new KeelsonError("refused", `revision ${secret.revision} is the latest`, "Update the secret first.");
  store(draft, id, rest);
  return [{ ...changeOf("remove", id, secret, `revision ${revisions.join(", ")}`), confirm: "erases the revision" }];
}

const grantsTo = (applications: readonly string[]): Data => Object.fromEntries(applications.map((name) => [name, ""]));

export function grantUserSecret(draft: Draft, reference: string, applications: readonly string[]): Change[] {
  const [id, secret] = editable(draft, reference);
  for (const name of applications) {
    if (!draft.require("application", name).guest)
      throw new KeelsonError("refused", `${name} is part of the cluster itself, and reads no secret`);
  }
  const granted = { ...secret, grants: { ...secret.grants, ...grantsTo(applications) } };
  return store(draft, id, granted) ? [changeOf("change", id, secret, `granted to ${applications.join(", ")}`)] : [];
}

export function revokeUserSecret(draft: Draft, reference: string, applications: readonly string[]): Change[] {
  const [id, secret] = editable(draft, reference);
  for (const name of applications) draft.require("application", name);
  const grants = grantsTo(Object.keys(secret.grants).filter((name) => !applications.includes(name)));
  const detail = `revoked from ${applications.join(", ")}`;
  return store(draft, id, { ...secret, grants }) ? [changeOf("change", id, secret, detail)] : [];
}

/** Makes the secrets that follow the cluster file match it. Those that commands made are left alone, unless it names them. */
export function planFileSecrets(draft: Draft, { secrets = {} }: Spec): Change[] {
  const changes: Change[] = [];
  for (const [id, secret] of [...secretsOwnedBy(draft, usersOwner)]) {
    if (!secret.inFile || Object.hasOwn(secrets, secret.label ?? "")) continue;
    draft.delete("secret", id);
    changes.push({ ...changeOf("remove", id, secret), confirm: "erases the secret" });
  }
  for (const [name, { content, description = "", grants }] of Object.entries(secrets)) {
    const [id, before] = userSecretNamed(draft, name) ?? [newSecretId(), blank];
    const fields = { name, content, description, autoPrune: true };
    const secret = { ...withFields(draft, id, before, fields), grants: grantsTo(grants), inFile: true };
    store(draft, id, secret);
    // A change within a secret of the file's is listed as a setting.
    if (before === blank) changes.push(changeOf("add", id, secret));
    else if (!before.inFile)
      changes.push({ ...changeOf("change", id, secret), confirm: "replaces a secret that a command made" });
  }
  return changes;
}
