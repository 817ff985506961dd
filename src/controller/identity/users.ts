import { KeelsonError } from "../../basics/errors.ts";
import { quote, suggestion } from "../../basics/suggest.ts";
import type { Level } from "../../model/access/access.ts";
import type { GrantLevel } from "../../model/state/access-list.ts";
import { type AccessList, commonNameOf, owner } from "../../model/state/access-list.ts";
import type { TrailEntry } from "../../store/audit-trail.ts";
import { Mutex } from "../../system/concurrency.ts";
import { sha256 } from "../../system/digest.ts";
import { controllerActor, type Dependencies } from "../dependencies.ts";
import { userActor } from "./actors.ts";
import { PasswordLogins } from "./password-logins.ts";
import { hashPassword, type PasswordHash } from "./passwords.ts";
import { type Login, type Session, Sessions } from "./sessions.ts";
import { type GroupAccess, noGroupAccess, type Provided, standingOf } from "./sso/provided-users.ts";
import { Tickets } from "./tickets.ts";
import { holderOf, newToken, type Token, withoutToken, withToken } from "./tokens.ts";

/** A user as the store keeps one. This format must stay compatible. */
export interface User {
  readonly password?: PasswordHash;
  readonly superuser: boolean;
  /** Grants are keyed by the cluster's UUID, so that a later cluster of the same name inherits none. */
  readonly grants: Readonly<Record<string, GrantLevel>>;
  readonly tokens: readonly Token[];
  /** How many users have had this name, if others had it before. */
  readonly generation?: number;
  /** The user is the identity provider's. They have no password, and their access follows from their groups. */
  readonly provided?: Provided;
}

/** A user as they are to be stored, with what the trail is to say of that. */
export interface Revision {
  readonly user: User;
  readonly entry?: TrailEntry;
}

const prefix = "user/";
/** For each name that has been removed, the generation of the last user who had it. */
const formerPrefix = "former-user/";
const groupAccessSetting = "sso/groups";
const userName = /^[a-z0-9][a-z0-9.+-]{0,48}[a-z0-9]$/;
export const dashboardLifetime = 12 * 3_600_000;
export const commandLifetime = 30 * 86_400_000;

const change = (actor: string, subject: string, message: string): TrailEntry => ({
  ledger: "users",
  actor,
  subject,
  message,
});
const login = (name: string, message: string): TrailEntry => ({
  ledger: "logins",
  actor: userActor(name),
  subject: name,
  message,
});

export class Users {
  /** This settles once the users have been read from the store. */
  readonly ready: Promise<void>;
  readonly tickets: Tickets;
  private readonly users = new Map<string, User>([[owner, { superuser: true, grants: {}, tokens: [] }]]);
  private readonly sessions = new Sessions((name, cluster) => this.levelOf(name, cluster));
  private readonly writer = new Mutex();
  private readonly passwordLogins: PasswordLogins;
  private ofGroups = noGroupAccess;

  constructor(private readonly deps: Pick<Dependencies, "store" | "clock">) {
    this.passwordLogins = new PasswordLogins(deps);
    this.tickets = new Tickets(deps.clock);
    this.ready = Promise.all([
      deps.store.settings<User>(prefix),
      deps.store.settings<GroupAccess>(groupAccessSetting),
    ]).then(([stored, groups]) => {
      for (const [name, user] of stored) this.users.set(name, user);
      this.ofGroups = groups.get("") ?? noGroupAccess;
    });
    // Each login reports a failure to read them.
    this.ready.catch(() => undefined);
  }

  get groupAccess(): GroupAccess {
    return this.ofGroups;
  }

  /** Returns every user, with the access that they have at this moment. */
  all(): [string, User][] {
    const users = [...this.users].map(([name, user]): [string, User] => [name, this.current(user)]);
    return users.sort(([a], [b]) => (a < b ? -1 : 1));
  }

  /** Returns the identity provider's users as they are stored, with the logins that have lapsed too. */
  provided(): { name: string; tokens: readonly Token[]; provided: Provided }[] {
    return [...this.users].flatMap(([name, { tokens, provided }]) => (provided ? { name, tokens, provided } : []));
  }

  /** `known` holds the names that the error may suggest. */
  require(name: string, known: readonly string[] = [...this.users.keys()]): User {
    const user = this.users.get(name);
    if (!user) throw new KeelsonError("not-found", `user ${quote(name)} not found`, suggestion(name, known));
    return user;
  }

  /** Returns the user's level on a cluster. With no cluster, that is `superuser` or nothing. */
  levelOf(name: string, cluster = ""): Level | undefined {
    const stored = this.users.get(name);
    const user = stored && this.current(stored);
    if (user?.superuser) return "superuser";
    return user && Object.hasOwn(user.grants, cluster) ? user.grants[cluster] : undefined;
  }

  /** Everyone who may use this cluster's own API, besides the owner. */
  accessListOf(cluster: string): AccessList {
    const entries = this.all().flatMap(([name, { superuser, grants, generation }]) => {
      const level = superuser ? "admin" : grants[cluster];
      return level && name !== owner ? [[commonNameOf(name, generation), level] as const] : [];
    });
    return Object.fromEntries(entries);
  }

  /** `secret` is a password or a token, and `source` the address that it came from. */
  async verify(name: string, secret: string, source: string): Promise<boolean> {
    if (holderOf(secret)) {
      if (this.tickets.behind(name, secret)) await this.signIn(name, secret, source);
      return this.holds(name, secret);
    }
    const user = this.users.get(name);
    const matches = await this.passwordLogins.check(name, user, secret, source);
    return matches && this.users.get(name)?.password === user?.password;
  }

  /** Whether this is a token of the user's that has not ended. */
  holds(name: string, token: string): boolean {
    const digest = sha256(token);
    const now = this.deps.clock.now();
    const user = this.users.get(name);
    return !!user && this.current(user).tokens.some(({ hash, expires }) => hash === digest && expires > now);
  }

  /** `end` is called when the terms on which the session was let in no longer hold. */
  admit(login: Login, end: () => void): Session {
    return this.sessions.admit(login, end);
  }

  async add(name: string, password: string, superuser: boolean, actor = controllerActor): Promise<void> {
    if (!userName.test(name))
      throw new KeelsonError(
        "invalid",
        `${quote(name)} cannot name a user`,
        "Use 2 to 50 lower-case letters, digits, dots, hyphens and plus signs.",
      );
    const user = { password: await hashPassword(password), superuser, grants: {}, tokens: [] };
    await this.writer.run(async () => {
      if (this.users.has(name)) throw new KeelsonError("refused", `there is a user ${name} already`);
      const entry = change(actor, name, superuser ? "added as a superuser" : "added as a user");
      await this.save(name, await this.asNewcomer(name, user), entry);
    });
  }

  remove(name: string, actor = controllerActor): Promise<void> {
    return this.writer.run(async () => {
      const { generation = 1 } = this.changeable(name);
      // This comes first, so that no crash frees the name without it.
      await this.deps.store.putSetting(formerPrefix + name, generation);
      await this.save(name, undefined, change(actor, name, "removed"));
      this.endLogins(name);
    });
  }

  /** A new password ends every login of the user's. */
  async setPassword(name: string, password: string, actor = controllerActor): Promise<void> {
    const hash = await hashPassword(password);
    await this.writer.run(async () => {
      const user = { ...this.local(name), password: hash, tokens: [] };
      await this.save(name, user, change(actor, name, "given a new password"));
      this.endLogins(name);
    });
  }

  /** With no level, the grant is revoked. Returns whether anything changed. */
  setGrant(name: string, cluster: string, level: GrantLevel | undefined): Promise<boolean> {
    return this.writer.run(async () => {
      const user = this.local(name);
      if (user.superuser) throw new KeelsonError("refused", `${name} is a superuser, and has every cluster`);
      if (user.grants[cluster] === level) return false;
      const others = Object.entries(user.grants).filter(([uuid]) => uuid !== cluster && this.deps.store.cluster(uuid));
      await this.save(name, { ...user, grants: Object.fromEntries(level ? [...others, [cluster, level]] : others) });
      // One cluster's admin must not be able to cut what the user is doing on another.
      this.sessions.end((session) => session.name === name && session.levels.has(cluster));
      return true;
    });
  }

  /** Stores what `revise` makes of a user of the provider's, who may be new. It returns nothing to leave them as they are. */
  revise(name: string, revise: (user: User | undefined) => Revision | undefined): Promise<void> {
    return this.writer.run(async () => {
      const former = this.users.get(name);
      const revision = revise(former);
      if (!revision) return;
      await this.save(name, former ? revision.user : await this.asNewcomer(name, revision.user), revision.entry);
      this.endLapsedSessions();
    });
  }

  /** `edit` returns nothing to leave the groups' access as it is. */
  changeGroupAccess(
    actor: string,
    edit: (access: GroupAccess) => { access: GroupAccess; message: string } | undefined,
  ): Promise<void> {
    return this.writer.run(async () => {
      const edited = edit(this.ofGroups);
      if (!edited) return;
      await this.deps.store.putSetting(groupAccessSetting, edited.access, change(actor, "sso", edited.message));
      this.ofGroups = edited.access;
      this.endLapsedSessions();
    });
  }

  /** Ends each session of the provider's users whose login no longer counts, or that has used a level which has changed. */
  endLapsedSessions(): void {
    this.sessions.end(({ name, token = "", levels }) => {
      if (!this.users.get(name)?.provided) return false;
      const hasChanged = [...levels].some(([cluster, level]) => this.levelOf(name, cluster) !== level);
      return hasChanged || !this.holds(name, token);
    });
  }

  /** A token that is obtained with a `parent` token ends no later than that one. */
  async issueToken(name: string, lifetime: number, parent?: string): Promise<string> {
    const token = newToken(name);
    await this.writer.run(() => this.keepToken(name, token, lifetime, parent, "took a token"));
    return token;
  }

  /** Ends the token, those that were obtained with it, and every session of any of them. */
  dropToken(name: string, token: string): Promise<void> {
    return this.writer.run(async () => {
      const user = this.require(name);
      await this.save(name, { ...user, tokens: withoutToken(user.tokens, sha256(token)) }, login(name, "logged out"));
      this.tickets.dropOrphan(name, (parent) => this.holds(name, parent));
      this.sessions.end((each) => each.name === name && each.token !== undefined && !this.holds(name, each.token));
    });
  }

  /** Makes a session of a token that a dashboard's link offered, unless another has got there first. */
  private signIn(name: string, token: string, source: string): Promise<void> {
    return this.writer.run(async () => {
      const ticket = this.tickets.behind(name, token);
      if (!ticket) return;
      await this.keepToken(
        name,
        token,
        dashboardLifetime,
        ticket.parent,
        `logged in to the dashboard by a link from ${source}`,
      );
      if (this.tickets.behind(name, token)) this.tickets.drop(name);
    });
  }

  private keepToken(
    name: string,
    token: string,
    lifetime: number,
    parent: string | undefined,
    message: string,
  ): Promise<void> {
    const user = this.require(name);
    const now = this.deps.clock.now();
    const record = { hash: sha256(token), expires: now + lifetime, parent: parent && sha256(parent) };
    return this.save(name, { ...user, tokens: withToken(user.tokens, record, now) }, login(name, message));
  }

  private current(user: User): User {
    if (!user.provided) return user;
    return { ...user, ...standingOf(user.provided, user.tokens, this.ofGroups, this.deps.clock.now()) };
  }

  private async asNewcomer(name: string, user: User): Promise<User> {
    const former = (await this.deps.store.settings<number>(formerPrefix)).get(name);
    return former ? { ...user, generation: former + 1 } : user;
  }

  /** A password or a grant of their own would outlast what the provider says of its user. */
  private local(name: string): User {
    const user = this.changeable(name);
    if (!user.provided) return user;
    const hint = "Give one of their groups access with `keelson sso grant`.";
    throw new KeelsonError("refused", `${name} is the provider's user, and has no password or grants here`, hint);
  }

  private changeable(name: string): User {
    if (name === owner)
      throw new KeelsonError("refused", `${owner} is whoever can read the controller's home, and cannot be changed`);
    return this.require(name);
  }

  private endLogins(name: string): void {
    this.tickets.drop(name);
    this.sessions.end((session) => session.name === name);
  }

  private async save(name: string, user: User | undefined, entry?: TrailEntry): Promise<void> {
    await this.deps.store.putSetting(prefix + name, user, entry);
    if (user) this.users.set(name, user);
    else this.users.delete(name);
  }
}
