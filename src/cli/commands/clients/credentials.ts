import { plural } from "../../../basics/names.ts";
import { mostCredentialsPerUser } from "../../../model/access/credentials.ts";
import type { ParamsOf, ResultOf } from "../../../rpc/methods.ts";
import { connectFor } from "../../connect.ts";
import { type Formatted, note, print, table } from "../../output/output.ts";

export interface CredentialOptions {
  readonly label?: string;
  readonly lifetime?: number;
}

/** Each call gets a new credential. */
export async function obtainCredential(
  request: Pick<ParamsOf<"Clusters.Credentials">, "cluster" | "command" | "publicKey">,
  { label, lifetime }: CredentialOptions,
): Promise<ResultOf<"Clusters.Credentials">> {
  const { client } = await connectFor(request.cluster);
  const answer = await client.call("Clusters.Credentials", { ...request, label, lifetime });
  const { displaced } = answer;
  if (displaced) {
    const fate = displaced.revocable ? "has ended" : "is no longer listed";
    note(
      `! You have ${mostCredentialsPerUser} credentials, so ${displaced.id}, your oldest with no label, ${fate}. In scripts, give a short --lifetime.`,
    );
  }
  return answer;
}

const toMinute = (time: string): string => `${time.slice(0, 10)} ${time.slice(11, 16)}`;

export async function list(cluster: string, options: Formatted): Promise<void> {
  const { client } = await connectFor(cluster);
  const { credentials } = await client.call("Credentials.List", { cluster });
  const rows = credentials.map(({ id, user, kind, issuedAt, expiresAt, label }) => [
    `${id}`,
    user,
    kind,
    toMinute(issuedAt),
    toMinute(expiresAt),
    label ?? "",
  ]);
  await print(options, credentials, () =>
    rows.length > 0
      ? table([["ID", "USER", "KIND", "ISSUED (UTC)", "EXPIRES", "LABEL"], ...rows])
      : `There are no credentials for ${cluster}.`,
  );
}

export async function revoke(cluster: string, ids: readonly number[], options: Formatted): Promise<void> {
  const { client } = await connectFor(cluster);
  const { revoked, lagging } = await client.call("Credentials.Revoke", { cluster, ids });
  for (const { machine } of lagging)
    note(`! ${machine} may let it in until its agent has heard of this. See \`keelson why ${cluster}\`.`);
  if (revoked.some(({ kind }) => kind === "token"))
    note(`A watch or an exec that is open goes on. To end them all, run \`keelson rotate ${cluster}\`.`);
  await print(options, { name: cluster, revoked, lagging }, () => `Revoked ${plural(revoked.length, "credential")}.`);
}
