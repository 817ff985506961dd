/** A real OpenID Connect provider, behind TLS from an authority of its own. Its page asks for a name and no password. */
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer, request } from "node:https";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";
import { commandRedirect } from "../../src/oidc/settings.ts";
import { x509Pki as pki } from "../../src/pki/certificates.ts";
import { generateKey } from "../../src/pki/keys.ts";

export const clientSecret = "open sesame: 100%";

const page = `<!doctype html><title>Provider</title>
<form method="post"><label>Account <input name="account"></label><button>Continue</button></form>`;

export class IdentityProvider {
  /** These are each account's claims, by its id. An account that is deleted has been disabled. */
  readonly accounts = new Map();
  /** While this is set, every connection is cut. */
  isDown = false;
  /** While this is set, the user's details cannot be had, though tokens can. */
  hidesDetails = false;
  /** The provider reads this for each ID token that it makes. */
  tokenSeconds = 3600;
  issuer: string;
  ca: string;
  private server;

  add(id, groups, claims = {}) {
    this.accounts.set(id, { email: `${id}@example.com`, email_verified: true, groups, ...claims });
  }

  /** `keelson` is a client with a secret, whose ID tokens hold no more than the standard asks. `kubernetes` is public. */
  async open(address, dashboards = []) {
    const now = Date.now();
    const authority = await pki.createAuthority("the provider's authority", now);
    const { privateKey: key, publicKey } = generateKey();
    const identity = { commonName: "provider", usages: ["server"], names: [address] };
    const cert = await pki.sign(authority, publicKey, identity, now, now + 86_400_000);
    this.ca = authority.certificate;
    this.server = createServer({ key, cert }).listen(0, address);
    await once(this.server, "listening");
    this.issuer = `https://${address}:${this.server.address().port}`;
    const provider = new Provider(this.issuer, this.configuration(dashboards));
    const serve = provider.callback();
    this.server.on("request", (incoming, response) => {
      if (this.isDown || (this.hidesDetails && incoming.url === "/me")) incoming.socket.destroy();
      else if (incoming.url.startsWith("/interaction/")) void this.interact(provider, incoming, response);
      else serve(incoming, response);
    });
  }

  async close() {
    this.server?.closeAllConnections();
    if (this.server) await once(this.server.close(), "close");
  }

  /** Does what a browser would, and returns the address to which the provider sends it back. */
  async signIn(start, account) {
    const cookies = new Map();
    let url = new URL(start);
    while (url.origin === this.issuer) {
      const isForm = url.pathname.startsWith("/interaction/");
      const headers = { cookie: [...cookies.values()].join("; ") };
      const outgoing = request(url, { method: isForm ? "POST" : "GET", headers, ca: this.ca, agent: false });
      const [response] = await once(outgoing.end(isForm ? `account=${encodeURIComponent(account)}` : ""), "response");
      const body = await text(response);
      for (const line of response.headers["set-cookie"] ?? []) cookies.set(line.split("=")[0], line.split(";")[0]);
      if (!response.headers.location) throw new Error(`the provider answered ${response.statusCode}: ${body}`);
      url = new URL(response.headers.location, url);
    }
    return url;
  }

  private configuration(dashboards) {
    const signingKey = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
    const grants = { grant_types: ["authorization_code", "refresh_token"] };
    const redirects = [commandRedirect, ...dashboards.map((url) => `${url}/dashboard/callback`)];
    const day = 86_400;
    return {
      clients: [
        { client_id: "keelson", client_secret: clientSecret, redirect_uris: redirects, ...grants },
        { client_id: "kubernetes", token_endpoint_auth_method: "none", redirect_uris: [commandRedirect], ...grants },
      ],
      jwks: { keys: [signingKey] },
      cookies: { keys: ["for tests"] },
      claims: { openid: ["sub"], email: ["email", "email_verified"], groups: ["groups"] },
      conformIdTokenClaims: false,
      pkce: { required: () => true },
      rotateRefreshToken: true,
      features: { devInteractions: { enabled: false } },
      renderError: (context, error) => Object.assign(context, { body: JSON.stringify(error) }),
      ttl: {
        AccessToken: 3600,
        IdToken: () => this.tokenSeconds,
        RefreshToken: day,
        Grant: day,
        Session: day,
        Interaction: 600,
      },
      findAccount: (context, id) => {
        const isThin = (use) => use === "id_token" && context.oidc.client.clientId === "keelson";
        const claims = (use) => ({ sub: id, ...(!isThin(use) && this.accounts.get(id)) });
        return this.accounts.has(id) ? { accountId: id, claims } : undefined;
      },
    };
  }

  private async interact(provider, incoming, response) {
    if (incoming.method === "GET") return response.writeHead(200, { "content-type": "text/html" }).end(page);
    const accountId = new URLSearchParams(await text(incoming)).get("account");
    if (!this.accounts.has(accountId))
      return provider.interactionFinished(incoming, response, { error: "access_denied", error_description: "unknown" });
    const { params } = await provider.interactionDetails(incoming, response);
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    await provider.interactionFinished(incoming, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  }
}

/** Waits until a command has printed the address at which to sign in. */
export async function addressPrintedBy({ child, output, ended }) {
  for (;;) {
    const address = /^ {2}(https:\S+)\n/m.exec(output.stderr)?.[1];
    if (address) return address;
    const outcome = await Promise.race([once(child.stderr, "data"), ended]);
    if ("code" in outcome) throw new Error(`the command ended first: ${outcome.stderr}`);
  }
}
