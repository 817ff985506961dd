/** Logs the identity provider's users in to the controller, which is the provider's client for the command too. */
import { isDeepStrictEqual } from "node:util";
import { KeelsonError } from "../../../basics/errors.ts";
import type { Attempt } from "../../../oidc/client.ts";
import { signInTime } from "../../../oidc/settings.ts";
import { Mutex, Notifier } from "../../../system/concurrency.ts";
import { sha256 } from "../../../system/digest.ts";
import type { Dependencies } from "../../dependencies.ts";
import { strangerActor, userActor } from "../actors.ts";
import { commandLifetime, dashboardLifetime, newToken, withToken } from "../tokens.ts";
import type { Users } from "../users.ts";
import { type Account, accessOf, lapseAfter, noGroupAccess } from "./provided-users.ts";
import { Provider, type ProviderSettings } from "./provider.ts";
import { recheckLogins } from "./recheck.ts";

const lifetimes = { command: commandLifetime, dashboard: dashboardLifetime } as const;
export type Purpose = keyof typeof lifetimes;

export interface SignedIn {
  readonly name: string;
  readonly token: string;
  /** The login ends after this many milliseconds at the latest. */
  readonly lifetime: number;
}

const setting = "sso/provider";
const tick = 20_000;
/** Anyone can have the controller ask the provider about a code, so only this many may at a time. */
const mostAtOnce = 20;

export class SingleSignOn {
  /** This settles once the settings have been read from the store. */
  readonly ready: Promise<void>;
  /** This says why the logins could not be checked last time, if they could not. */
  problem?: string;
  private provider?: Provider;
  private signingIn = 0;
  /** No user is let in while the provider is being replaced or removed. */
  private readonly changes = new Mutex();
  private readonly changed = new Notifier();

  constructor(
    private readonly deps: Pick<Dependencies, "store" | "keyring" | "clock" | "logger">,
    private readonly users: Users,
  ) {
    this.ready = Promise.all([deps.store.settings<ProviderSettings>(setting), users.ready]).then(([found]) => {
      const stored = found.get("");
      this.provider = stored && new Provider(stored, deps.clock);
    });
    // Each use reports a failure to read them.
    this.ready.catch(() => undefined);
  }

  get settings(): ProviderSettings | undefined {
    return this.provider?.settings;
  }

  async require(): Promise<Provider> {
    await this.ready;
    if (this.provider) return this.provider;
    throw new KeelsonError(
      "refused",
      "this controller has no single sign-on",
      "A superuser can run `keelson sso set`.",
    );
  }

  /** The provider must answer first. Another provider's groups may have the same names, so it inherits no grants. */
  async configure(settings: ProviderSettings, superusers: readonly string[], actor: string): Promise<void> {
    const provider = new Provider(settings, this.deps.clock);
    await Promise.all([this.ready, provider.client()]);
    await this.changes.run(async () => {
      const { issuer = settings.issuer } = this.settings ?? {};
      if (issuer !== settings.issuer)
        throw new KeelsonError("refused", `the provider is ${issuer}`, "Run `keelson sso off` before you set another.");
      await this.users.changeGroupAccess(actor, (access) => {
        // A grant may have been made just as an earlier provider was being removed.
        const wanted = { superusers, grants: this.provider ? access.grants : [] };
        if (isDeepStrictEqual(access, wanted)) return;
        return { access: wanted, message: `set the superusers' groups to ${JSON.stringify(superusers)}` };
      });
      const message = `set the provider to ${issuer}, with the client ${settings.clientId}`;
      await this.deps.store.putSetting(setting, settings, { ledger: "users", actor, subject: "sso", message });
      this.provider = provider;
    });
    this.changed.notify();
  }

  /** The settings go last, so that no crash leaves users or grants behind for a later provider. */
  async remove(actor: string): Promise<void> {
    await this.changes.run(async () => {
      const { issuer } = (await this.require()).settings;
      await this.users.changeGroupAccess(actor, () => ({
        access: noGroupAccess,
        message: "revoked every group's access",
      }));
      for (const { name } of this.users.provided()) await this.users.remove(name, actor);
      const message = `removed the provider ${issuer}`;
      await this.deps.store.putSetting(setting, undefined, { ledger: "users", actor, subject: "sso", message });
      this.provider = undefined;
      this.problem = undefined;
    });
  }

  /** The caller holds the attempt, sealed, until the user is back. So strangers cannot fill the controller with them. */
  async begin(purpose: Purpose, redirectUri: string): Promise<{ url: string; attempt: string }> {
    const { url, attempt } = await (await (await this.require()).client()).begin(redirectUri);
    const text = JSON.stringify({ ...attempt, expires: this.deps.clock.now() + signInTime });
    return { url, attempt: this.deps.keyring.sealBytes(Buffer.from(text), `sso/${purpose}`).toString("base64url") };
  }

  /** `query` is the provider's answer, and `source` the address that brought it. */
  async finish(purpose: Purpose, sealed: string, query: string, source: string): Promise<SignedIn> {
    const provider = await this.require();
    const attempt = this.open(purpose, sealed);
    if (this.signingIn >= mostAtOnce)
      throw new KeelsonError("refused", "too many logins at once", "Try again in a minute.");
    this.signingIn++;
    try {
      const tokens = await (await provider.client()).finish(attempt, query);
      const account = await provider.accountOf(tokens);
      return await this.changes.run(async () => {
        if (this.settings?.issuer !== provider.settings.issuer)
          throw new KeelsonError("unauthorized", "the provider has been removed");
        await this.screen(account, source);
        return this.admit(account, tokens.refreshToken, purpose, source);
      });
    } finally {
      this.signingIn--;
    }
  }

  /** Keeps the logins in step with the provider until `signal` aborts. With no provider it does nothing at all. */
  async run(signal: AbortSignal): Promise<void> {
    const { clock, logger } = this.deps;
    let round: Promise<void> | undefined;
    await this.ready.catch(() => undefined);
    while (!signal.aborted) {
      const { provider, users } = this;
      // This does not wait for the round, which a provider that hangs can make long.
      users.endLapsedSessions();
      if (provider)
        round ??= recheckLogins({ users, provider, clock }, signal).then((problem) => {
          if (problem && problem !== this.problem) logger.warn({}, problem);
          this.problem = problem;
          round = undefined;
        });
      await this.changed.wait(signal, provider && { clock, milliseconds: tick });
    }
    await round;
  }

  private open(purpose: Purpose, sealed: string): Attempt {
    let attempt: (Attempt & { expires: number }) | undefined;
    try {
      attempt = JSON.parse(this.deps.keyring.openBytes(Buffer.from(sealed, "base64url"), `sso/${purpose}`).toString());
    } catch {
      attempt = undefined;
    }
    if (attempt && attempt.expires > this.deps.clock.now()) return attempt;
    throw new KeelsonError("unauthorized", "this login was begun elsewhere, or over ten minutes ago", "Begin again.");
  }

  /** A provider may have a whole company's accounts, or the world's. Only those with some access become users. */
  private async screen({ name, subject, groups }: Account, source: string): Promise<void> {
    const { superuser, grants } = accessOf(groups, this.users.groupAccess);
    const holder = this.users.provided().find((user) => user.name === name);
    let refusal: KeelsonError | undefined;
    if (holder && holder.provided.subject !== subject) {
      const hint = `A superuser can free it with \`keelson user remove ${name}\`.`;
      refusal = new KeelsonError("unauthorized", `another account of the provider's has had the name ${name}`, hint);
    } else if (!superuser && !Object.keys(grants).some((uuid) => this.deps.store.cluster(uuid))) {
      const named = groups.length > 0 ? `Theirs are ${groups.slice(0, 20).join(", ")}.` : "The provider named none.";
      const hint = `${named} A cluster's admin can run \`keelson sso grant\`.`;
      refusal = new KeelsonError("unauthorized", `no group of ${name} has access here`, hint);
    }
    if (!refusal) return;
    const message = `was refused from ${source}, since ${refusal.message}`;
    await this.deps.store.note({ ledger: "logins", level: "warning", actor: strangerActor, subject: name, message });
    throw refusal;
  }

  private async admit(
    { name, subject, groups }: Account,
    refreshToken: string | undefined,
    purpose: Purpose,
    source: string,
  ): Promise<SignedIn> {
    const now = this.deps.clock.now();
    const token = newToken(name);
    const hash = sha256(token);
    const lifetime = refreshToken ? lifetimes[purpose] : lapseAfter;
    const message = `logged in to the ${purpose} through the provider from ${source}, in the groups ${JSON.stringify(groups)}`;
    await this.users.revise(name, (former) => {
      const logins = [...(former?.provided?.logins ?? []), { token: hash, confirmedAt: now, refreshToken }];
      const tokens = withToken(former?.tokens ?? [], { hash, expires: now + lifetime }, now);
      return {
        user: { ...former, superuser: false, grants: {}, tokens, provided: { subject, groups, logins } },
        entry: { ledger: "logins", actor: userActor(name), subject: name, message: message.slice(0, 2000) },
      };
    });
    return { name, token, lifetime };
  }
}
