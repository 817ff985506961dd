/** Asks the provider whether its users' logins still stand, and which groups they have now. */
import { isDeepStrictEqual } from "node:util";
import { describeError, KeelsonError } from "../../../basics/errors.ts";
import type { Clock } from "../../../system/clock.ts";
import { Limit } from "../../../system/concurrency.ts";
import { userActor } from "../actors.ts";
import { withoutToken } from "../tokens.ts";
import type { Users } from "../users.ts";
import { lapseAfter, type ProviderLogin, recheckInterval } from "./provided-users.ts";
import type { Provider } from "./provider.ts";

export interface RecheckNeeds {
  readonly users: Pick<Users, "provided" | "revise">;
  readonly provider: Provider;
  readonly clock: Clock;
}

const loginsAtOnce = 4;

function update(
  { users }: RecheckNeeds,
  name: string,
  { token }: ProviderLogin,
  fields: Partial<ProviderLogin>,
  groups?: readonly string[],
): Promise<void> {
  return users.revise(name, (user) => {
    // The user may have been removed while the provider was being asked.
    if (!user?.provided?.logins.some((login) => login.token === token)) return;
    const logins = user.provided.logins.map((login) => (login.token === token ? { ...login, ...fields } : login));
    const provided = { ...user.provided, logins, groups: groups ?? user.provided.groups };
    if (isDeepStrictEqual(provided.groups, user.provided.groups)) return { user: { ...user, provided } };
    const message = `is now in the provider's groups ${JSON.stringify(provided.groups)}`.slice(0, 2000);
    return { user: { ...user, provided }, entry: { ledger: "users", actor: userActor(name), subject: name, message } };
  });
}

/** `reason` is recorded, and is left out for a login that has been ended here or has run its time. */
function end({ users }: RecheckNeeds, name: string, { token }: ProviderLogin, reason?: string): Promise<void> {
  return users.revise(name, (user) => {
    if (!user?.provided) return;
    const provided = { ...user.provided, logins: user.provided.logins.filter((login) => login.token !== token) };
    const rest = { ...user, provided, tokens: withoutToken(user.tokens, token) };
    if (!reason) return { user: rest };
    const message = `lost a login, since ${reason}`;
    return { user: rest, entry: { ledger: "logins", actor: userActor(name), subject: name, message } };
  });
}

async function confirm(needs: RecheckNeeds, name: string, subject: string, login: ProviderLogin): Promise<void> {
  const { provider, clock } = needs;
  const confirmedAt = clock.now();
  try {
    const tokens = await (await provider.client()).refresh(login.refreshToken ?? "");
    // The old refresh token may be spent, so the new one is stored before anything else can fail.
    if (tokens.refreshToken !== login.refreshToken)
      await update(needs, name, login, { refreshToken: tokens.refreshToken });
    const account = await provider.accountOf(tokens, subject);
    if (account.name === name) await update(needs, name, login, { confirmedAt }, account.groups);
    else await end(needs, name, login, `the provider now calls them ${account.name}`);
  } catch (error) {
    if (!(error instanceof KeelsonError && error.code === "unauthorized")) throw error;
    await end(needs, name, login, error.message);
  }
}

/** Returns the reason why some login could not be checked, if there is one. Such a login is tried again next time. */
export async function recheckLogins(needs: RecheckNeeds, signal: AbortSignal): Promise<string | undefined> {
  const now = needs.clock.now();
  const limit = new Limit(loginsAtOnce);
  const tasks = needs.users.provided().flatMap(({ name, tokens, provided: { subject, logins } }) =>
    logins.map((login) =>
      limit.run(async () => {
        const age = now - login.confirmedAt;
        const isHeld = tokens.some(({ hash, expires }) => hash === login.token && expires > now);
        if (signal.aborted) return;
        if (!isHeld || (!login.refreshToken && age >= lapseAfter)) await end(needs, name, login);
        else if (login.refreshToken && age >= recheckInterval) await confirm(needs, name, subject, login);
      }),
    ),
  );
  const failed = (await Promise.allSettled(tasks)).find((outcome) => outcome.status === "rejected");
  return failed && describeError(failed.reason);
}
