/** Points this home at a controller on another machine. */
import { X509Certificate } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import type { IncomingMessage } from "node:http";
import { get } from "node:https";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { KeelsonError, messageOf } from "../../../basics/errors.ts";
import { dial, transfer } from "../../../rpc/dial.ts";
import { ByteReader } from "../../../system/byte-reader.ts";
import { writeAtomically } from "../../../system/files.ts";
import { type ControllerLogin, homeAt, readConfig, readLogin } from "../../../system/home.ts";
import { connectIfRunning } from "../../connect.ts";
import { askPassword } from "../../input/password.ts";
import { type Formatted, print } from "../../output/output.ts";
import { signInAt } from "../../sign-in.ts";
import { fingerprintOf } from "./users.ts";

function urlOf(address: string): string {
  const whole = address.includes("://") ? address : `https://${address}`;
  if (!URL.canParse(whole) || !whole.startsWith("https://"))
    throw new KeelsonError("invalid", `${address} is not like https://host:port`);
  const { hostname, port } = new URL(whole);
  return `https://${hostname}:${port || (/:443\/?$/.test(whole) ? 443 : 17_070)}`;
}

/** Nothing is sent on this connection, and what comes back is trusted only by its fingerprint. */
async function pinnedAuthority(url: string, fingerprint: string): Promise<string> {
  let ca = "";
  let actual = "";
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) =>
      get(
        `${url}/authority`,
        { rejectUnauthorized: false, agent: false, signal: AbortSignal.timeout(15_000) },
        resolve,
      ).on("error", reject),
    );
    // Only the certificate that matches the fingerprint is kept, in case more were sent with it.
    ca = new X509Certificate(
      JSON.parse((await new ByteReader(response).bytes(16_384)).toString()).certificate,
    ).toString();
    actual = fingerprintOf(ca);
  } catch (error) {
    throw new KeelsonError("unavailable", `no controller answers at ${url}: ${messageOf(error)}`);
  }
  if (actual === fingerprint.replace(/^sha256:|:/gi, "").toLowerCase()) return ca;
  throw new KeelsonError(
    "refused",
    `the controller at ${url} has another fingerprint, so no password was sent`,
    "Check both with whoever added you.",
  );
}

/** A token to keep, and the milliseconds that it lasts at most. */
interface Granted {
  readonly name: string;
  readonly token: string;
  readonly lifetime?: number;
}

async function withPassword(url: string, ca: string, user: string): Promise<Granted> {
  const client = await dial({ url, ca, tag: `user-${user}`, password: await askPassword("Password") });
  const [{ token }, { name }] = await Promise.all([client.call("Users.Token", {}), client.call("Users.Me", {})]);
  return { name, token };
}

/** The controller is the provider's client, so this machine needs neither its secret nor its authority. */
async function throughProvider(url: string, ca: string): Promise<Granted> {
  const ask = async (body?: Readable): Promise<unknown> =>
    json(await transfer({ url, ca, tag: "", password: "" }, "/sso/login", body));
  const { url: page, attempt } = (await ask()) as { url: string; attempt: string };
  const query = await signInAt(page);
  return (await ask(Readable.from([JSON.stringify({ attempt, query })]))) as Granted;
}

export async function login(
  address: string,
  options: Formatted & { user?: string; sso?: boolean; fingerprint: string },
): Promise<void> {
  const home = homeAt();
  const url = urlOf(address);
  const { user, sso } = options;
  if (user === undefined && !sso)
    throw new KeelsonError("invalid", "give --user with your name, or --sso", "See --help.");
  if (existsSync(home.database) || readConfig(home).database)
    throw new KeelsonError(
      "refused",
      `${home.directory} has a controller of its own`,
      "Set KEELSON_HOME to another directory.",
    );
  const ca = await pinnedAuthority(url, options.fingerprint);
  const { name, token, lifetime } = await (user === undefined ? throughProvider(url, ca) : withPassword(url, ca, user));
  const client = await dial({ url, ca, tag: `user-${name}`, password: token });
  const [{ addresses }, me] = await Promise.all([client.call("Keelson.Info", {}), client.call("Users.Me", {})]);
  const kept: ControllerLogin = {
    url,
    others: addresses.filter((other) => other !== url),
    ca,
    user: me.name,
    password: token,
    pid: 0,
    remote: true,
  };
  await mkdir(home.directory, { recursive: true, mode: 0o700 });
  await writeAtomically(home.login, JSON.stringify(kept));
  const isBrief = lifetime !== undefined && lifetime <= 3_600_000;
  const term = isBrief ? "an hour, since the provider gave no refresh token" : "30 days";
  await print(options, { url, ...me }, () => `Logged in to ${url} as ${me.name}, for ${term}.  Next: keelson list`);
}

export async function logout(options: Formatted): Promise<void> {
  const home = homeAt();
  if (!readLogin(home)?.remote)
    throw new KeelsonError("refused", `${home.directory} is not logged in to another controller`);
  const link = await connectIfRunning().catch(() => undefined);
  await link?.client.call("Users.Logout", {});
  await rm(home.login);
  await print(options, { revoked: !!link }, () =>
    link ? "Logged out." : "Logged out here. The controller did not take the login, so it was not told.",
  );
}
