/**
 * An OpenID Connect client for the authorization code flow, with PKCE, a state and a nonce. Its library is large, so
 * this file is loaded only where a provider is in use.
 */
import * as openid from "openid-client";
import { fetchOutside } from "../artifacts/http.ts";
import { KeelsonError, messageOf } from "../basics/errors.ts";
import type { ClientSettings } from "./settings.ts";

/** What the client must keep to itself while the user is at the provider. */
export interface Attempt {
  readonly redirectUri: string;
  readonly state: string;
  readonly nonce: string;
  readonly verifier: string;
}

export type Claims = Readonly<Record<string, unknown>>;

export interface Tokens {
  readonly accessToken: string;
  readonly refreshToken?: string;
  /** The answer to a refresh need not have an ID token. One that is here has been verified. */
  readonly id?: { readonly token: string; readonly claims: Claims & { readonly sub: string; readonly exp: number } };
}

const usualScopes = ["openid", "profile", "email", "groups", "offline_access"];
const timeoutSeconds = 10;

/** The library and `fetch` both wrap the reason in errors that say less. */
function reasonOf(error: unknown): string {
  if (error instanceof openid.ResponseBodyError || error instanceof openid.AuthorizationResponseError)
    return [error.error, error.error_description].filter(Boolean).join(": ");
  if (error instanceof openid.WWWAuthenticateChallengeError) return "it does not take the client's id and secret";
  if (error instanceof Error && error.cause instanceof Error) return reasonOf(error.cause);
  const status = error instanceof Error && Reflect.get(Object(error.cause), "status");
  return typeof status === "number" ? `${messageOf(error)} (${status})` : messageOf(error);
}

/** The code `unauthorized` means that the provider has said no to the user. Any other failure may pass. */
function failure(issuer: string, error: unknown): KeelsonError {
  const reason = reasonOf(error)
    .replace(/\p{Cc}/gu, " ")
    .slice(0, 300);
  const isRefusal =
    error instanceof openid.AuthorizationResponseError ||
    (error instanceof openid.ResponseBodyError && error.error === "invalid_grant");
  if (isRefusal) return new KeelsonError("unauthorized", `${issuer} refused the login: ${reason}`);
  return new KeelsonError("failed", `cannot use the provider ${issuer}: ${reason}`);
}

function authenticationOf({ clientSecret }: ClientSettings): openid.ClientAuth {
  if (!clientSecret) return openid.None();
  return (server, ...request) => {
    const takesBasic = server.token_endpoint_auth_methods_supported?.includes("client_secret_basic") ?? true;
    return (takesBasic ? openid.ClientSecretBasic : openid.ClientSecretPost)(clientSecret)(server, ...request);
  };
}

function tokensIn(response: openid.TokenEndpointResponse & openid.TokenEndpointResponseHelpers): Tokens {
  const claims = response.claims();
  const id = claims && response.id_token ? { token: response.id_token, claims } : undefined;
  return { accessToken: response.access_token, refreshToken: response.refresh_token, id };
}

export class OidcClient {
  private constructor(
    private readonly settings: ClientSettings,
    private readonly configuration: openid.Configuration,
  ) {}

  /** Asks the provider for its endpoints. */
  static async discover(settings: ClientSettings): Promise<OidcClient> {
    const { issuer, clientId, ca } = settings;
    // The two libraries declare the same requests and responses under types of their own.
    const fetch = ((url, init) => fetchOutside(url, init as object, { ca }) as Promise<unknown>) as openid.CustomFetch;
    const options = {
      [openid.customFetch]: fetch,
      timeout: timeoutSeconds,
      execute: [openid.enableNonRepudiationChecks],
    };
    try {
      return new OidcClient(
        settings,
        await openid.discovery(new URL(issuer), clientId, {}, authenticationOf(settings), options),
      );
    } catch (error) {
      throw failure(issuer, error);
    }
  }

  /** Returns the address at which the user signs in. */
  async begin(redirectUri: string): Promise<{ url: string; attempt: Attempt }> {
    const attempt = {
      redirectUri,
      state: openid.randomState(),
      nonce: openid.randomNonce(),
      verifier: openid.randomPKCECodeVerifier(),
    };
    const { scopes_supported: offered = usualScopes } = this.configuration.serverMetadata();
    const scopes = new Set([
      "openid",
      ...(this.settings.scopes ?? usualScopes.filter((scope) => offered.includes(scope))),
    ]);
    const url = openid.buildAuthorizationUrl(this.configuration, {
      redirect_uri: redirectUri,
      scope: [...scopes].join(" "),
      state: attempt.state,
      nonce: attempt.nonce,
      code_challenge: await openid.calculatePKCECodeChallenge(attempt.verifier),
      code_challenge_method: "S256",
      // The standard lets a provider ignore this scope unless the user is asked.
      ...(scopes.has("offline_access") && { prompt: "consent" }),
    });
    return { url: url.href, attempt };
  }

  /** `query` is that of the address to which the provider sent the browser back. */
  async finish({ redirectUri, state, nonce, verifier }: Attempt, query: string): Promise<Tokens> {
    const answer = new URL(redirectUri);
    answer.search = query;
    const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier, idTokenExpected: true };
    return tokensIn(await this.asking(openid.authorizationCodeGrant(this.configuration, answer, checks)));
  }

  /** The result has the refresh token to use next time, which may be the same one. */
  async refresh(refreshToken: string): Promise<Tokens> {
    const tokens = tokensIn(await this.asking(openid.refreshTokenGrant(this.configuration, refreshToken)));
    return { ...tokens, refreshToken: tokens.refreshToken ?? refreshToken };
  }

  /** Some providers keep claims out of the ID token, so it asks for the user's details if any of `wanted` is missing. */
  async claimsOf({ id, accessToken }: Tokens, subject: string, wanted: readonly string[]): Promise<Claims> {
    const hasDetails = this.configuration.serverMetadata().userinfo_endpoint !== undefined;
    if (id && (!hasDetails || wanted.every((name) => name in id.claims))) return id.claims;
    return { ...(await this.asking(openid.fetchUserInfo(this.configuration, accessToken, subject))), ...id?.claims };
  }

  private asking<T>(request: Promise<T>): Promise<T> {
    return request.catch((error: unknown) => Promise.reject(failure(this.settings.issuer, error)));
  }
}
