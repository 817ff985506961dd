/** The system users that services run as. */
import type { Host, User } from "../sdk/host.ts";
import type { Supervision } from "./services/supervision.ts";

/** This is the full name of each. It is also how they are found when Keelson leaves a host. */
export const userComment = "Added by Keelson";

/** Adds the user, with a group of the same name, unless the machine has one of that name. Returns it with its real id. */
export async function ensureUser(
  host: Pick<Host, "run">,
  { name, id }: User,
  pass: Pick<Supervision, "event">,
): Promise<User> {
  if (!/^[a-z_][a-z\d_-]{0,30}$/.test(name)) throw new Error(`${JSON.stringify(name)} is not the name of a user`);
  const lookUp = ["id", "--user", name];
  const known = await host.run(lookUp, { mayFail: true, reusable: true });
  if (known.code === 0) return { name, id: Number(known.stdout) };
  await host.run(["systemd-sysusers", "--inline", `u ${name} ${Number(id)} "${userComment}"`]);
  pass.event(`added the user ${name}`);
  return { name, id: Number((await host.run(lookUp)).stdout) };
}
