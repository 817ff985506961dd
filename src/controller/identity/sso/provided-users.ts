/** Who the identity provider's users are, and what their groups give them. */
import { KeelsonError } from "../../../basics/errors.ts";
import { quote } from "../../../basics/suggest.ts";
import { type GrantLevel, grantLevels } from "../../../model/state/access-list.ts";
import { type Token, withoutToken } from "../tokens.ts";

/** The provider is asked this often whether a login still stands. */
export const recheckInterval = 5 * 60_000;
/** A login that the provider has not confirmed for this long opens nothing. */
export const lapseAfter = 60 * 60_000;

/** One sign-in at the provider. This format must stay compatible, as must the next two. */
export interface ProviderLogin {
  /** This is the hash of the token that the controller gave for it. */
  readonly token: string;
  readonly confirmedAt: number;
  readonly refreshToken?: string;
}

export interface Provided {
  /** The provider's own id for the account, which it never gives to another. */
  readonly subject: string;
  readonly groups: readonly string[];
  readonly logins: readonly ProviderLogin[];
}

export interface GroupAccess {
  readonly superusers: readonly string[];
  /** A cluster is named by its UUID, so that a later one of the same name inherits nothing. */
  readonly grants: readonly { readonly group: string; readonly cluster: string; readonly level: GrantLevel }[];
}

export const noGroupAccess: GroupAccess = { superusers: [], grants: [] };

export interface Access {
  readonly superuser: boolean;
  readonly grants: Readonly<Record<string, GrantLevel>>;
}

/** On each cluster, a user has the highest level of any of their groups. */
export function accessOf(groups: readonly string[], { superusers, grants }: GroupAccess): Access {
  const own = grants.filter(({ group }) => groups.includes(group));
  const rising = grantLevels.flatMap((level) => own.filter((grant) => grant.level === level));
  return {
    superuser: superusers.some((group) => groups.includes(group)),
    grants: Object.fromEntries(rising.map(({ cluster, level }) => [cluster, level])),
  };
}

/** Returns the tokens that count at this moment. With none, nothing vouches for the groups, and they give no access. */
export function standingOf(
  { groups, logins }: Provided,
  held: readonly Token[],
  access: GroupAccess,
  now: number,
): Access & { readonly tokens: readonly Token[] } {
  const lapsed = logins.filter(({ confirmedAt }) => now >= confirmedAt + lapseAfter);
  const confirmed = lapsed.reduce((rest: readonly Token[], { token }) => withoutToken(rest, token), held);
  const tokens = confirmed.filter(({ expires }) => expires > now);
  return { ...accessOf(tokens.length > 0 ? groups : [], access), tokens };
}

/** No local user's name has a slash. */
const namePrefix = "oidc/";
const longestName = 200;

/**
 * A name goes into cookies, Basic authentication and Juju's tags, where `@local` at its end would be dropped. So other
 * characters than the usual ones are percent-encoded, and two claims never give one name.
 */
export function providedName(claim: string): string {
  const escaped = (text: string): string => Buffer.from(text).toString("hex").toUpperCase().replace(/../g, "%$&");
  return namePrefix + claim.replace(/[^\w.@+-]|@(?=local$)/gu, escaped);
}

export interface Account {
  readonly name: string;
  readonly subject: string;
  readonly groups: readonly string[];
}

export function accountIn(
  claims: Readonly<Record<string, unknown>>,
  { usernameClaim, groupsClaim }: { usernameClaim: string; groupsClaim: string },
): Account {
  const refusal = (reason: string): KeelsonError =>
    new KeelsonError("unauthorized", reason, "Ask whoever runs this controller.");
  const claim = claims[usernameClaim];
  if (typeof claim !== "string" || claim === "" || /\p{Cs}/u.test(claim))
    throw refusal(`the provider gave no name in the claim ${quote(usernameClaim)}`);
  const name = providedName(claim);
  if (name.length > longestName) throw refusal(`the name ${quote(claim)} is too long`);
  // Some providers give this as text.
  if (usernameClaim === "email" && String(claims.email_verified ?? true) !== "true")
    throw refusal(`the provider has not verified the address ${quote(claim)}`);
  const groups = [claims[groupsClaim]].flat().filter((group) => typeof group === "string");
  return { name, subject: String(claims.sub), groups: [...new Set(groups)].sort() };
}
