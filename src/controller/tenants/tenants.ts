/** Lets the users of one Keystone into Magnum's API, once a superuser has named that Keystone. */
import { KeelsonError, messageOf } from "../../basics/errors.ts";
import type { State } from "../../model/state/state.ts";
import type { CloudLogin, ServiceLogin } from "../../spec/cloud-login.ts";
import { Limit, Mutex, Notifier } from "../../system/concurrency.ts";
import type { Dependencies } from "../dependencies.ts";
import type { IdentityService, Role } from "./identity-service.ts";
import { loginThrough, rolesToDelegate, Trusts, trustOf } from "./trusts.ts";

/** The store keeps these, sealed. This format must stay compatible. */
export interface KeystoneSettings {
  readonly login: ServiceLogin;
  /** The id of the login's user. */
  readonly trustee: string;
  /** The id of the project in which the role `admin` means an administrator of the whole cloud. */
  readonly adminProject?: string;
}

/** A user of Keystone's, in the project that their token is for. */
export interface Tenant {
  readonly user: string;
  readonly project: string;
  readonly roles: readonly Role[];
  readonly token: string;
}

const setting = "keystone/settings";
const retryInterval = 5 * 60_000;
/** Anyone can have the controller ask Keystone about a token, so only so many are asked about, and only so many wait. */
const mostAtOnce = 20;
const mostWaiting = 500;

export class Tenants {
  /** This settles once the settings have been read from the store. */
  readonly ready: Promise<void>;
  settings?: KeystoneSettings;
  /** This says why trusts could not be deleted last time, if they could not. */
  problem?: string;
  private readonly trusts: Trusts;
  private readonly validations = new Limit(mostAtOnce);
  private waiting = 0;
  private readonly changes = new Mutex();
  private readonly changed = new Notifier();

  constructor(private readonly deps: Pick<Dependencies, "store" | "clock" | "logger" | "newUuid" | "identityService">) {
    this.trusts = new Trusts(deps);
    this.ready = deps.store.settings<KeystoneSettings>(setting).then((found) => {
      this.settings = found.get("");
    });
    // Each use reports a failure to read them.
    this.ready.catch(() => undefined);
  }

  async require(): Promise<KeystoneSettings> {
    await this.ready;
    if (this.settings) return this.settings;
    throw new KeelsonError(
      "refused",
      "this controller trusts no Keystone",
      "A superuser can run `keelson keystone set`.",
    );
  }

  /** Keystone must accept the login first. */
  async configure(login: ServiceLogin, adminProject: string | undefined, actor: string): Promise<void> {
    const [trustee] = await Promise.all([this.connect(login).logIn(), this.ready]);
    await this.changes.run(async () => {
      if (this.settings && this.settings.trustee !== trustee)
        this.refuseWhileInUse(`be replaced by another user than ${this.settings.trustee}`);
      const settings = { login, trustee, adminProject };
      const admins = adminProject ? `, and the admins of the project ${adminProject}` : "";
      const message = `trusted ${login.authUrl} as its user ${trustee}${admins}`;
      await this.deps.store.putSetting(setting, settings, { ledger: "users", actor, subject: "keystone", message });
      this.settings = settings;
      await this.trusts.shareLogin(login);
    });
    this.changed.notify();
  }

  /** A Keystone that has gone for good must be removable, so trusts that could not be deleted are only reported. */
  remove(actor: string): Promise<{ problem?: string }> {
    return this.changes.run(async () => {
      const { login } = await this.require();
      await this.tidy();
      this.refuseWhileInUse("be removed");
      const message = `stopped trusting ${login.authUrl}`;
      await this.deps.store.putSetting(setting, undefined, { ledger: "users", actor, subject: "keystone", message });
      const { problem } = this;
      this.settings = undefined;
      this.problem = undefined;
      return { problem };
    });
  }

  /** Keystone is asked each time, so a token that is revoked ends at once. One with no project gives nothing. */
  async authenticate(token: string): Promise<Tenant | undefined> {
    const identity = this.connect((await this.require()).login);
    if (this.waiting >= mostWaiting)
      throw new KeelsonError("unavailable", "too many tokens are waiting for Keystone", "Try again later.");
    this.waiting++;
    const holder = await this.validations.run(() => identity.validate(token)).finally(() => this.waiting--);
    if (!holder) throw new KeelsonError("unauthorized", "Keystone does not accept the token");
    return holder.project === undefined ? undefined : { ...holder, project: holder.project, token };
  }

  /** Has the tenant delegate to the controller. `use` must store the login that it is given as the cluster's. */
  async delegate<T>(tenant: Tenant, cluster: string, use: (login: CloudLogin) => Promise<T>): Promise<T> {
    const { login, trustee } = await this.require();
    const { user: trustor, project, roles, token } = tenant;
    const request = { cluster, trustor, trustee, project, roles: rolesToDelegate(roles) };
    return this.trusts
      .make(this.connect(login), token, request, (trust) => use(loginThrough(login, trust)))
      .finally(() => this.changed.notify());
  }

  async hasBrokenTrust(state: State): Promise<boolean> {
    const trust = trustOf(state);
    return trust !== undefined && !(await this.connect((await this.require()).login).givesTokens(trust));
  }

  /** Whether the cluster has just the trust that this tenant would give it now. */
  async hasTrustOf({ user, roles }: Tenant, state: State): Promise<boolean> {
    const held = await this.trusts.recordOf(state);
    const wanted = rolesToDelegate(roles).map(({ id }) => id);
    const isSame = held?.trustor === user && held.roles.toSorted().join() === wanted.toSorted().join();
    return isSame && !(await this.hasBrokenTrust(state));
  }

  /** Deletes each trust once its cluster has gone, until `signal` aborts. */
  async run(signal: AbortSignal): Promise<void> {
    const { store, clock } = this.deps;
    const unsubscribe = store.subscribe(({ cluster }) => {
      if (!store.cluster(cluster)) this.changed.notify();
    });
    await this.ready.catch(() => undefined);
    while (!signal.aborted) {
      await this.changes.run(() => this.tidy());
      await this.changed.wait(signal, this.problem ? { clock, milliseconds: retryInterval } : undefined);
    }
    unsubscribe();
  }

  private connect(login: ServiceLogin): IdentityService {
    return this.deps.identityService(login);
  }

  private async tidy(): Promise<void> {
    if (!this.settings) return;
    const { login } = this.settings;
    try {
      await this.trusts.shareLogin(login);
      await this.trusts.sweep(this.connect(login));
      this.problem = undefined;
    } catch (error) {
      this.problem = messageOf(error);
      this.deps.logger.warn({}, `the trusts that are no longer needed could not be deleted: ${this.problem}`);
    }
  }

  private refuseWhileInUse(what: string): void {
    if (!this.trusts.areInUse) return;
    throw new KeelsonError(
      "refused",
      `tenants' clusters are kept through this login, so it cannot ${what}`,
      "`keelson keystone show` lists them. Delete them, or give each its own credentials with `keelson set-cloud`.",
    );
  }
}
