import { randomBytes, X509Certificate } from "node:crypto";
import { KeelsonError } from "../../../basics/errors.ts";
import type { GrantLevel } from "../../../model/state/access-list.ts";
import type { AccessChange } from "../../../rpc/user-methods.ts";
import { connect, connectFor, connectToStay, hasStore, type Link } from "../../connect.ts";
import { confirm } from "../../input/confirm.ts";
import { askPassword } from "../../input/password.ts";
import { type Formatted, note, print, table } from "../../output/output.ts";

type WithPassword = Formatted & { passwordStdin?: boolean };

export const fingerprintOf = (ca: string): string =>
  new X509Certificate(ca).fingerprint256.replaceAll(":", "").toLowerCase();

/** `shown` is set where Keelson made the password up. */
async function newPassword({ passwordStdin }: WithPassword): Promise<{ password: string; shown?: string }> {
  if (passwordStdin) return { password: await askPassword("New password") };
  const password = randomBytes(12).toString("hex");
  return { password, shown: password };
}

function connectToUsers(): Promise<Link> {
  if (!hasStore()) throw new KeelsonError("not-found", "this home has no users", "Add one with `keelson user add`.");
  return connect();
}

export function noteLagging({ lagging }: AccessChange): void {
  for (const { cluster, machine } of lagging)
    note(
      `! ${cluster}'s own API may go by the old access until ${machine} has heard of this. See \`keelson why ${cluster}\`.`,
    );
}

export async function add(user: string, options: WithPassword & { superuser?: boolean }): Promise<void> {
  const { password, shown } = await newPassword(options);
  const { client, credentials } = await connectToStay();
  noteLagging(await client.call("Users.Add", { user, password, superuser: options.superuser }));
  const [address] = (await client.call("Keelson.Info", {})).addresses;
  const url = address ?? credentials.url;
  const fingerprint = fingerprintOf(credentials.ca);
  await print(options, { name: user, password: shown, url, fingerprint }, () =>
    [
      `Added ${user}${shown ? `, with the password ${shown}` : ""}. They log in with:`,
      `  keelson login ${url} --user ${user} --fingerprint ${fingerprint}`,
      ...(address ? [] : ["For other machines to reach it, run `keelson controller start --listen ADDRESS`."]),
    ].join("\n"),
  );
}

export async function list(options: Formatted): Promise<void> {
  const { users } = await (await connectToUsers()).client.call("Users.List", {});
  const rows = users.map(({ name, superuser, access }) => [
    name,
    superuser
      ? "superuser"
      : Object.entries(access)
          .map((pair) => pair.join(": "))
          .join(", "),
  ]);
  await print(options, users, () => table([["NAME", "ACCESS"], ...rows]));
}

export async function grant(user: string, cluster: string, level: GrantLevel, options: Formatted): Promise<void> {
  const { client } = await connectFor(cluster);
  noteLagging(await client.call("Users.Grant", { user, cluster, level }));
  await print(options, { name: user, cluster, access: level }, () => `${user} has ${level} access to ${cluster}.`);
}

export async function revoke(user: string, cluster: string, options: Formatted): Promise<void> {
  const { client } = await connectFor(cluster);
  noteLagging(await client.call("Users.Grant", { user, cluster }));
  await print(options, { name: user, cluster, access: null }, () => `${user} has no access to ${cluster}.`);
}

export async function remove(user: string, options: Formatted & { yes?: boolean }): Promise<void> {
  const { client } = await connectToUsers();
  if (!options.yes) await confirm([`remove user ${user}`], `Remove ${user}?`);
  noteLagging(await client.call("Users.Remove", { user }));
  await print(options, { name: user }, () => `Removed ${user}.`);
}

export async function password(given: string | undefined, options: WithPassword): Promise<void> {
  const { client } = await connectToUsers();
  const me = await client.call("Users.Me", {});
  const user = given ?? me.name;
  const old = me.superuser || user !== me.name ? "" : await askPassword("Old password");
  const { password, shown } = await newPassword(options);
  await client.call("Users.SetPassword", { user, password, old });
  await print(
    options,
    { name: user, password: shown },
    () => `${user} has ${shown ? `the password ${shown}` : "a new password"}, and must log in again.`,
  );
}
