/** The controller's identity provider, if it has one: its settings, and a client for it. */
import { KeelsonError } from "../../../basics/errors.ts";
import type { OidcClient, Tokens } from "../../../oidc/client.ts";
import type { ClientSettings } from "../../../oidc/settings.ts";
import type { Clock } from "../../../system/clock.ts";
import { type Account, accountIn } from "./provided-users.ts";

/** The store keeps these, sealed. This format must stay compatible. */
export interface ProviderSettings extends ClientSettings {
  readonly usernameClaim: string;
  readonly groupsClaim: string;
}

const rediscoverAfter = 3_600_000;

export class Provider {
  private discovery?: { readonly at: number; readonly client: Promise<OidcClient> };

  constructor(
    readonly settings: ProviderSettings,
    private readonly clock: Clock,
  ) {}

  /** Those who ask at once share one request to the provider, and a failure is not remembered. */
  client(): Promise<OidcClient> {
    const now = this.clock.now();
    if (!this.discovery || now - this.discovery.at >= rediscoverAfter) {
      const client = import("../../../oidc/client.ts").then(({ OidcClient }) => OidcClient.discover(this.settings));
      this.discovery = { at: now, client };
      client.catch(() => {
        this.discovery = undefined;
      });
    }
    return this.discovery.client;
  }

  /** `subject` is the account that the tokens must be for, where that is known already. */
  async accountOf(tokens: Tokens, subject = tokens.id?.claims.sub ?? ""): Promise<Account> {
    const { usernameClaim, groupsClaim } = this.settings;
    const claims = await (await this.client()).claimsOf(tokens, subject, [usernameClaim, groupsClaim]);
    if (claims.sub !== subject) throw new KeelsonError("unauthorized", "the provider answered for another account");
    return accountIn(claims, this.settings);
  }
}
