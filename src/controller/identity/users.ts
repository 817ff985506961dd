/** The controller's users: who they are, what each may do, and the changes to that. A change ends the sessions that it outdates. */
import { KeelsonError } from "../../basics/errors.ts";
import { quote } from "../../basics/suggest.ts";
import type { Level } from "../../model/access/access.ts";
import { type AccessList, commonNameOf, type GrantLevel, owner } from "../../model/state/access-list.ts";
import type { TrailEntry } from "../../store/audit-trail.ts";
import { controllerActor, type Dependencies } from "../dependencies.ts";
import { PasswordLogins } from "./password-logins.ts";
import { hashPassword } from "./passwords.ts";
import { type Login, type Session, Sessions } from "./sessions.ts";
import type { GroupAccess, Provided } from "./sso/provided-users.ts";
import { Tickets } from "./tickets.ts";
import { holderOf, type Token } from "./tokens.ts";
import { type User, UserRecords } from "./users/records.ts";
import { TokenLogins } from "./users/token-logins.ts";
import { changeEntry } from "./users/trail.ts";

/** A user as they are to be stored, with what the trail is to say of that. */
export interface Revision {
  readonly user: User;
  readonly entry?: TrailEntry;
}

const userName = /^[a-z0-9][a-z0-9.+-]{0,48}[a-z0-9]$/;

export class Users {
  /** This settles once the users have been read from the store. */
  readonly ready: Promise<void>;
  readonly tickets: Tickets;
  readonly tokens: TokenLogins;
  private readonly records: UserRecords;
  private readonly sessions = new Sessions((name, cluster) => this.levelOf(name, cluster));
  private readonly passwordLogins: PasswordLogins;

  constructor(private readonly deps: Pick<Dependencies, "store" | "clock">) {
    this.passwordLogins = new PasswordLogins(deps);
    this.tickets = new Tickets(deps.clock);
    this.records = new UserRecords(deps);
    this.tokens = new TokenLogins(this.records, this.sessions, this.tickets, deps.clock);
    this.ready = this.records.ready;
  }

  get groupAccess(): GroupAccess {
    return this.records.groupAccess;
  }

  /** Returns every user, with the access that they have at this moment. */
  all(): [string, User][] {
    const users = [...this.records.stored].map(([name, user]): [string, User] => [name, this.records.current(user)]);
    return users.sort(([a], [b]) => (a < b ? -1 : 1));
  }

  /** Returns the identity provider's users as they are stored, with the logins that have lapsed too. */
  provided(): { name: string; tokens: readonly Token[]; provided: Provided }[] {
    return [...this.records.stored].flatMap(([name, { tokens, provided }]) =>
      provided ? { name, tokens, provided } : [],
    );
  }

  /** `known` holds the names that the error may suggest. */
  require(name: string, known?: readonly string[]): User {
    return this.records.require(name, known);
  }

  /** Returns the user's level on a cluster. With no cluster, that is `superuser` or nothing. */
  levelOf(name: string, cluster = ""): Level | undefined {
    const stored = this.records.stored.get(name);
    const user = stored && this.records.current(stored);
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
      if (this.tickets.behind(name, secret)) await this.tokens.signIn(name, secret, source);
      return this.tokens.holds(name, secret);
    }
    const user = this.records.stored.get(name);
    const matches = await this.passwordLogins.check(name, user, secret, source);
    return matches && this.records.stored.get(name)?.password === user?.password;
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
    await this.records.writer.run(async () => {
      if (this.records.stored.has(name)) throw new KeelsonError("refused", `there is a user ${name} already`);
      const entry = changeEntry(actor, name, superuser ? "added as a superuser" : "added as a user");
      await this.records.add(name, user, entry);
    });
  }

  remove(name: string, actor = controllerActor): Promise<void> {
    return this.records.writer.run(async () => {
      this.changeable(name);
      await this.records.remove(name, changeEntry(actor, name, "removed"));
      this.endLogins(name);
    });
  }

  /** A new password ends every login of the user's. */
  async setPassword(name: string, password: string, actor = controllerActor): Promise<void> {
    const hash = await hashPassword(password);
    await this.records.writer.run(async () => {
      const user = { ...this.local(name), password: hash, tokens: [] };
      await this.records.save(name, user, changeEntry(actor, name, "given a new password"));
      this.endLogins(name);
    });
  }

  /** With no level, the grant is revoked. Returns whether anything changed. */
  setGrant(name: string, cluster: string, level: GrantLevel | undefined): Promise<boolean> {
    return this.records.writer.run(async () => {
      const user = this.local(name);
      if (user.superuser) throw new KeelsonError("refused", `${name} is a superuser, and has every cluster`);
      if (user.grants[cluster] === level) return false;
      const others = Object.entries(user.grants).filter(([uuid]) => uuid !== cluster && this.deps.store.cluster(uuid));
      await this.records.save(name, {
        ...user,
        grants: Object.fromEntries(level ? [...others, [cluster, level]] : others),
      });
      // One cluster's admin must not be able to cut what the user is doing on another.
      this.sessions.end((session) => session.name === name && session.levels.has(cluster));
      return true;
    });
  }

  /** Stores what `revise` makes of a user of the provider's, who may be new. It returns nothing to leave them as they are. */
  revise(name: string, revise: (user: User | undefined) => Revision | undefined): Promise<void> {
    return this.records.writer.run(async () => {
      const former = this.records.stored.get(name);
      const revision = revise(former);
      if (!revision) return;
      if (former) await this.records.save(name, revision.user, revision.entry);
      else await this.records.add(name, revision.user, revision.entry);
      this.endLapsedSessions();
    });
  }

  /** `edit` returns nothing to leave the groups' access as it is. */
  changeGroupAccess(
    actor: string,
    edit: (access: GroupAccess) => { access: GroupAccess; message: string } | undefined,
  ): Promise<void> {
    return this.records.writer.run(async () => {
      const edited = edit(this.records.groupAccess);
      if (!edited) return;
      await this.records.saveGroupAccess(edited.access, changeEntry(actor, "sso", edited.message));
      this.endLapsedSessions();
    });
  }

  /** Ends each session of the provider's users whose login no longer counts, or that has used a level which has changed. */
  endLapsedSessions(): void {
    this.sessions.end(({ name, token = "", levels }) => {
      if (!this.records.stored.get(name)?.provided) return false;
      const hasChanged = [...levels].some(([cluster, level]) => this.levelOf(name, cluster) !== level);
      return hasChanged || !this.tokens.holds(name, token);
    });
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
    return this.records.require(name);
  }

  private endLogins(name: string): void {
    this.tickets.drop(name);
    this.sessions.end((session) => session.name === name);
  }
}
