/** Names one client of an OpenID Connect provider. */
export interface ClientSettings {
  readonly issuer: string;
  readonly clientId: string;
  /** A public client has none. */
  readonly clientSecret?: string;
  /** These PEM certificates are trusted in place of the usual authorities. */
  readonly ca?: string;
  /** Without these, it asks for those of the usual scopes that the provider has. */
  readonly scopes?: readonly string[];
}

/** A command has the browser sent back here. Most providers want the whole address registered, so the port is fixed. */
export const commandRedirect = "http://localhost:17071/callback";

/** The dashboard has it sent back to this path of the controller's. */
export const callbackPath = "/dashboard/callback";

/** A user has this long to sign in at the provider. */
export const signInTime = 600_000;
