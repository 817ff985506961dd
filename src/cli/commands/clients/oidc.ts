/** Lets `kubectl` use an identity provider's tokens. Once it has the kubeconfig, no controller is involved. */
import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { KeelsonError } from "../../../basics/errors.ts";
import type { ClientSettings } from "../../../oidc/settings.ts";
import { commandRedirect } from "../../../oidc/settings.ts";
import { issuerProblem } from "../../../spec/settings/identity-provider.ts";
import { sha256 } from "../../../system/digest.ts";
import { readIfPresent, writeAtomically } from "../../../system/files.ts";
import { homeAt } from "../../../system/home.ts";
import { connectFor } from "../../connect.ts";
import { printKubeconfig } from "../../output/kubeconfig.ts";
import { type Formatted, note, print } from "../../output/output.ts";
import { signInAt } from "../../sign-in.ts";

const pluginApi = "client.authentication.k8s.io/v1";
/** A token is replaced this long before it expires, which allows for the request's way and for the servers' clocks. */
const margin = 30_000;

const encode = (pem: string): string => Buffer.from(pem).toString("base64");
const tokenDirectory = (): string => join(homeAt().directory, "kubectl-tokens");

export async function kubeconfig(cluster: string, options: Formatted & { scopes?: string[] }): Promise<void> {
  const { client } = await connectFor(cluster);
  const { ca, servers, provider } = await client.call("Sso.ClusterAccess", { cluster });
  const args = ["sso", "token", provider.issuer, `--client-id=${provider.clientId}`];
  if (options.scopes) args.push(`--scopes=${options.scopes.join()}`);
  if (provider.ca) args.push(`--ca-data=${encode(provider.ca)}`);
  const installHint = "This kubeconfig needs the keelson command on your PATH.";
  const exec = { apiVersion: pluginApi, command: "keelson", args, interactiveMode: "IfAvailable", installHint };
  await printKubeconfig({ ca, servers, user: { name: `${cluster}-oidc`, user: { exec } }, suffix: "-oidc" }, options);
}

interface Kept {
  readonly token?: string;
  readonly expires?: number;
  readonly refreshToken?: string;
}

/** A file that is damaged counts as absent, since signing in again replaces it. */
function keptIn(path: string): Kept {
  try {
    return Object(JSON.parse(readIfPresent(path) ?? "{}"));
  } catch {
    return {};
  }
}

const isFresh = ({ expires = 0 }: Kept): boolean => expires - margin > Date.now();

/** The user is sent to the provider only if there is no refresh token, or the provider has turned it down. */
async function renew(settings: ClientSettings, { refreshToken }: Kept): Promise<Kept> {
  const { OidcClient } = await import("../../../oidc/client.ts");
  const client = await OidcClient.discover(settings);
  const turnedDown = (error: unknown): undefined => {
    if (!(error instanceof KeelsonError && error.code === "unauthorized")) throw error;
  };
  let tokens = refreshToken ? await client.refresh(refreshToken).catch(turnedDown) : undefined;
  if (!tokens?.id) {
    const { url, attempt } = await client.begin(commandRedirect);
    tokens = await client.finish(attempt, await signInAt(url));
  }
  return { token: tokens.id?.token, expires: (tokens.id?.claims.exp ?? 0) * 1000, refreshToken: tokens.refreshToken };
}

/** A provider may end a login whose refresh token is used twice, so of several `kubectl`s only one renews it. */
async function renewOnce(settings: ClientSettings, path: string): Promise<Kept> {
  const { withLock } = await import("../../../system/file-lock.ts");
  await mkdir(tokenDirectory(), { recursive: true, mode: 0o700 });
  let waits = 0;
  const onWait = (): void => void (++waits === 25 && note("Waiting for another kubectl to sign in."));
  return withLock(`${path}.lock`, new AbortController().signal, onWait, async () => {
    const latest = keptIn(path);
    if (isFresh(latest)) return latest;
    const renewed = await renew(settings, latest);
    await writeAtomically(path, JSON.stringify(renewed));
    return renewed;
  });
}

export async function token(
  issuer: string,
  { clientId, caData, scopes }: { clientId: string; caData?: string; scopes?: string[] },
): Promise<void> {
  const problem = issuerProblem(issuer);
  if (problem) throw new KeelsonError("invalid", `the issuer ${problem}`);
  const settings = { issuer, clientId, scopes, ca: caData && Buffer.from(caData, "base64").toString() };
  // The authority is part of the name, so that no other kubeconfig can have the refresh token sent where it trusts.
  const path = join(tokenDirectory(), `${sha256(JSON.stringify(settings)).slice(0, 32)}.json`);
  const held = keptIn(path);
  const { token, expires = 0 } = isFresh(held) ? held : await renewOnce(settings, path);
  const status = { token, expirationTimestamp: new Date(expires).toISOString() };
  process.stdout.write(`${JSON.stringify({ apiVersion: pluginApi, kind: "ExecCredential", status })}\n`);
}

export async function forget(options: Formatted): Promise<void> {
  await rm(tokenDirectory(), { recursive: true, force: true });
  await print(options, {}, () => "The next kubectl will ask you to sign in.");
}
