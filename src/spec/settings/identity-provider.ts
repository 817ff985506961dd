/** What names an OpenID Connect provider, whether for a cluster or for the controller. */
import { quote } from "../../basics/suggest.ts";

/** Only `sub` is sure to be unique, and to be beyond a user's own choosing. */
export const defaultClaims = { usernameClaim: "sub", groupsClaim: "groups" } as const;

/** It does not quote the URL, which may hold a password. */
export function issuerProblem(issuer: string): string | undefined {
  if (!/^https:\/\/[!-~]{1,500}$/.test(issuer) || !URL.canParse(issuer))
    return "is not a URL such as https://id.example. It must be https.";
  const { username, password } = new URL(issuer);
  if (username || password || /[?#]/.test(issuer)) return "cannot hold a login, a query or a fragment.";
  if (issuer.includes("/.well-known/")) return "must be the issuer itself. Leave out /.well-known and what follows.";
}

/** This is for the name of a client, a claim or a group, which the provider chooses. */
export function providerNameProblem(name: string): string | undefined {
  if (!/^\P{Cc}{1,256}$/u.test(name) || name !== name.trim())
    return `${quote(name)} must be 1 to 256 characters on one line, with no space at either end.`;
}
