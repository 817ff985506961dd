/** Sets up the controller's single sign-on. */
import { resolve } from "node:path";
import { KeelsonError } from "../../../basics/errors.ts";
import type { GrantLevel } from "../../../model/state/access-list.ts";
import type { SsoSummary } from "../../../rpc/sso-methods.ts";
import { connect, connectFor, connectToStay, hasStore, type Link } from "../../connect.ts";
import { confirm } from "../../input/confirm.ts";
import { askPassword } from "../../input/password.ts";
import { readTextFile } from "../../input/references.ts";
import { type Formatted, print, printable, table } from "../../output/output.ts";
import { fingerprintOf, noteLagging } from "./users.ts";

interface SetOptions extends Formatted {
  readonly clientId: string;
  readonly clientSecretStdin?: boolean;
  readonly ca?: string;
  readonly scopes?: string[];
  readonly usernameClaim?: string;
  readonly groupsClaim?: string;
  readonly superusers?: string[];
}

function connectToProvider(): Promise<Link> {
  if (!hasStore()) throw new KeelsonError("not-found", "this home has no single sign-on", "Run `keelson sso set`.");
  return connect();
}

function describe(summary: SsoSummary, url: string, fingerprint: string): string {
  const { issuer, clientId, usernameClaim, groupsClaim, superusers, grants, redirectUris, problem } = summary;
  const rows = [
    ...superusers.map((group) => [group, "", "superuser"]),
    ...grants.map(({ group, cluster, access }) => [group, cluster, access]),
  ];
  const lines = [
    `The provider is ${issuer}. Its claim ${usernameClaim} names users, and ${groupsClaim} lists their groups.`,
    ...(problem ? [`! Logins cannot be checked, and lapse within an hour: ${problem}`] : []),
    `Its client ${clientId} must allow these redirect URIs:`,
    ...redirectUris.map((uri) => `  ${uri}`),
    `Users sign in at ${url}/dashboard/, or with:`,
    `  keelson login ${url} --sso --fingerprint ${fingerprint}`,
    "",
    rows.length > 0
      ? table([["GROUP", "CLUSTER", "ACCESS"], ...rows])
      : "No group has access yet. Give some with `keelson sso grant`.",
  ];
  return printable(lines.join("\n"));
}

async function showOn({ client, credentials }: Link, options: Formatted): Promise<void> {
  const summary = await client.call("Sso.Get", {});
  const [url = credentials.url] = (await client.call("Keelson.Info", {})).addresses;
  const fingerprint = fingerprintOf(credentials.ca);
  await print(options, { ...summary, url, fingerprint }, () => describe(summary, url, fingerprint));
}

export async function set(issuer: string, options: SetOptions): Promise<void> {
  const { clientId, scopes, usernameClaim, groupsClaim, superusers } = options;
  const ca = options.ca === undefined ? undefined : readTextFile(resolve(options.ca));
  const clientSecret = options.clientSecretStdin ? await askPassword("Client secret") : undefined;
  const link = await connectToStay();
  const settings = { issuer, clientId, clientSecret, ca, scopes, usernameClaim, groupsClaim, superusers };
  noteLagging(await link.client.call("Sso.Set", settings));
  await showOn(link, options);
}

export async function show(options: Formatted): Promise<void> {
  await showOn(await connectToProvider(), options);
}

export async function grant(group: string, cluster: string, level: GrantLevel, options: Formatted): Promise<void> {
  const { client } = await connectFor(cluster);
  noteLagging(await client.call("Sso.Grant", { group, cluster, level }));
  await print(
    options,
    { group, cluster, access: level },
    () => `The group ${group} has ${level} access to ${cluster}.`,
  );
}

export async function revoke(group: string, cluster: string, options: Formatted): Promise<void> {
  const { client } = await connectFor(cluster);
  noteLagging(await client.call("Sso.Grant", { group, cluster }));
  await print(options, { group, cluster, access: null }, () => `The group ${group} has no grant on ${cluster}.`);
}

export async function off(options: Formatted & { yes?: boolean }): Promise<void> {
  const { client } = await connectToProvider();
  const { issuer } = await client.call("Sso.Get", {});
  if (!options.yes) await confirm([`remove the provider ${issuer}, its users and its groups' access`], "Remove them?");
  noteLagging(await client.call("Sso.Remove", {}));
  await print(options, { issuer }, () => `Removed ${issuer}.`);
}
