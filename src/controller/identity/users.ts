import { KeelsonError } from "../../basics/errors.ts";
import { quote, suggestion } from "../../basics/suggest.ts";
import type { Level } from "../../model/access/access.ts";
import type { GrantLevel } from "../../model/state/access-list.ts";
import { type AccessList, commonNameOf, owner } from "../../model/state/access-list.ts";
import { Mutex } from "../../system/concurrency.ts";
import { sha256 } from "../../system/digest.ts";
import type { Dependencies } from "../dependencies.ts";
import { hashPassword, matchesHash, PasswordGate, type PasswordHash } from "./passwords.ts";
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
}

/** Who has logged in, and with which token unless it was a password. */
export interface Login {
  readonly name: string;
  readonly token?: string;
}

/** A connection or a transfer that a user has open. */
export interface Session {
  /** Returns the user's level as it is at this moment. With no cluster, that is `superuser` or nothing. */
  levelOn(cluster?: string): Level | undefined;
  leave(): void;
}

interface OpenSession extends Login {
  /** The clusters on which the session has asked for its level. A change of access to any other does not end it. */
  readonly clusters: ReadonlySet<string>;
  end(): void;
}

const prefix = "user/";
/** For each name that has been removed, the generation of the last user who had it. */
const formerPrefix = "former-user/";
const userName = /^[a-z0-9][a-z0-9.+-]{0,48}[a-z0-9]$/;
export const dashboardLifetime = 12 * 3_600_000;

export class Users {
  /** This settles once the users have been read from the store. */
  readonly ready: Promise<void>;
  readonly tickets: Tickets;
  private readonly users = new Map<string, User>([[owner, { superuser: true, grants: {}, tokens: [] }]]);
  private readonly sessions = new Set<OpenSession>();
  private readonly writer = new Mutex();
  private readonly gate: PasswordGate;

  constructor(private readonly deps: Pick<Dependencies, "store" | "clock">) {
    this.gate = new PasswordGate(deps.clock);
    this.tickets = new Tickets(deps.clock);
    this.ready = deps.store.settings<User>(prefix).then((stored) => {
      for (const [name, user] of stored) this.users.set(name, user);
    });
    // Each login reports a failure to read them.
    this.ready.catch(() => undefined);
  }

  all(): [string, User][] {
    return [...this.users].sort(([a], [b]) => (a < b ? -1 : 1));
  }

  /** `known` holds the names that the error may suggest. */
  require(name: string, known: readonly string[] = [...this.users.keys()]): User {
    const user = this.users.get(name);
    if (!user) throw new KeelsonError("not-found", `user ${quote(name)} not found`, suggestion(name, known));
    return user;
  }

  /** Returns the user's level on a cluster. With no cluster, that is `superuser` or nothing. */
  levelOf(name: string, cluster = ""): Level | undefined {
    const user = this.users.get(name);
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
      if (this.tickets.behind(name, secret)) await this.signIn(name, secret);
      return this.holds(name, secret);
    }
    const user = this.users.get(name);
    // The owner has no hash, and everyone knows that there is one.
    const attempt = async (): Promise<boolean> => name !== owner && matchesHash(secret, user?.password);
    const matches = await this.gate.check(name.slice(0, 64), source, attempt);
    return matches && this.users.get(name)?.password === user?.password;
  }

  /** Whether this is a token of the user's that has not ended. */
  holds(name: string, token: string): boolean {
    const digest = sha256(token);
    const now = this.deps.clock.now();
    return this.users.get(name)?.tokens.some(({ hash, expires }) => hash === digest && expires > now) ?? false;
  }

  /** `end` is called when the terms on which the session was let in no longer hold. */
  admit({ name, token }: Login, end: () => void): Session {
    const clusters = new Set<string>();
    const session = { name, token, clusters, end };
    this.sessions.add(session);
    return {
      levelOn: (cluster) => {
        if (cluster) clusters.add(cluster);
        return this.levelOf(name, cluster);
      },
      leave: () => void this.sessions.delete(session),
    };
  }

  async add(name: string, password: string, superuser: boolean): Promise<void> {
    if (!userName.test(name))
      throw new KeelsonError(
        "invalid",
        `${quote(name)} cannot name a user`,
        "Use 2 to 50 lower-case letters, digits, dots, hyphens and plus signs.",
      );
    const user = { password: await hashPassword(password), superuser, grants: {}, tokens: [] };
    await this.writer.run(async () => {
      if (this.users.has(name)) throw new KeelsonError("refused", `there is a user ${name} already`);
      const former = (await this.deps.store.settings<number>(formerPrefix)).get(name);
      await this.save(name, former ? { ...user, generation: former + 1 } : user);
    });
  }

  remove(name: string): Promise<void> {
    return this.writer.run(async () => {
      const { generation = 1 } = this.changeable(name);
      // This comes first, so that no crash frees the name without it.
      await this.deps.store.putSetting(formerPrefix + name, generation);
      await this.save(name, undefined);
      this.endLogins(name);
    });
  }

  /** A new password ends every login of the user's. */
  async setPassword(name: string, password: string): Promise<void> {
    const hash = await hashPassword(password);
    await this.writer.run(async () => {
      await this.save(name, { ...this.changeable(name), password: hash, tokens: [] });
      this.endLogins(name);
    });
  }

  /** With no level, the grant is revoked. Returns whether anything changed. */
  setGrant(name: string, cluster: string, level: GrantLevel | undefined): Promise<boolean> {
    return this.writer.run(async () => {
      const user = this.changeable(name);
      if (user.superuser) throw new KeelsonError("refused", `${name} is a superuser, and has every cluster`);
      if (user.grants[cluster] === level) return false;
      const others = Object.entries(user.grants).filter(([uuid]) => uuid !== cluster && this.deps.store.cluster(uuid));
      await this.save(name, { ...user, grants: Object.fromEntries(level ? [...others, [cluster, level]] : others) });
      // One cluster's admin must not be able to cut what the user is doing on another.
      this.endSessions(name, ({ clusters }) => clusters.has(cluster));
      return true;
    });
  }

  /** A token that is obtained with a `parent` token ends no later than that one. */
  async issueToken(name: string, lifetime: number, parent?: string): Promise<string> {
    const token = newToken(name);
    await this.writer.run(() => this.keepToken(name, token, lifetime, parent));
    return token;
  }

  /** Ends the token, those that were obtained with it, and every session of any of them. */
  dropToken(name: string, token: string): Promise<void> {
    return this.writer.run(async () => {
      const user = this.require(name);
      await this.save(name, { ...user, tokens: withoutToken(user.tokens, sha256(token)) });
      this.tickets.dropOrphan(name, (parent) => this.holds(name, parent));
      this.endSessions(name, (session) => session.token !== undefined && !this.holds(name, session.token));
    });
  }

  /** Makes a session of a token that a dashboard's link offered, unless another has got there first. */
  private signIn(name: string, token: string): Promise<void> {
    return this.writer.run(async () => {
      const ticket = this.tickets.behind(name, token);
      if (!ticket) return;
      await this.keepToken(name, token, dashboardLifetime, ticket.parent);
      if (this.tickets.behind(name, token)) this.tickets.drop(name);
    });
  }

  private keepToken(name: string, token: string, lifetime: number, parent: string | undefined): Promise<void> {
    const user = this.require(name);
    const now = this.deps.clock.now();
    const record = { hash: sha256(token), expires: now + lifetime, parent: parent && sha256(parent) };
    return this.save(name, { ...user, tokens: withToken(user.tokens, record, now) });
  }

  private changeable(name: string): User {
    if (name === owner)
      throw new KeelsonError("refused", `${owner} is whoever can read the controller's home, and cannot be changed`);
    return this.require(name);
  }

  private endLogins(name: string): void {
    this.tickets.drop(name);
    this.endSessions(name, () => true);
  }

  private endSessions(name: string, isAffected: (session: OpenSession) => boolean): void {
    for (const session of [...this.sessions]) if (session.name === name && isAffected(session)) session.end();
  }

  private async save(name: string, user: User | undefined): Promise<void> {
    await this.deps.store.putSetting(prefix + name, user);
    if (user) this.users.set(name, user);
    else this.users.delete(name);
  }
}
