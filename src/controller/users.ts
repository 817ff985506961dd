import { randomBytes } from "node:crypto";
import type { GrantLevel, Level } from "../model/access.ts";
import { KeelsonError } from "../model/errors.ts";
import { quote, suggestion } from "../model/suggest.ts";
import { Mutex } from "../system/concurrency.ts";
import { sha256 } from "../system/digest.ts";
import type { Dependencies } from "./dependencies.ts";
import { hashPassword, matchesHash, PasswordGate, type PasswordHash } from "./passwords.ts";

/** Whoever can read the home. The password is derived from the store's key. */
export const owner = "admin";

/** A stored format. */
export interface User {
  readonly password?: PasswordHash;
  readonly superuser: boolean;
  /** By the cluster's UUID, so that a later cluster of the same name inherits none. */
  readonly grants: Readonly<Record<string, GrantLevel>>;
  /** What `login`, the dashboard and Juju's clients hold in place of the password. */
  readonly tokens: readonly { readonly hash: string; readonly expires: number }[];
}

const prefix = "user/";
const mostTokens = 100;
const ticketLifetime = 120_000;
const userName = /^[a-z0-9][a-z0-9.+-]{0,48}[a-z0-9]$/;

/** A token says whose it is, for the clients that send no name. */
export const holderOf = (token: string): string | undefined => /^keelson_([^_]+)_[0-9a-f]{48}$/.exec(token)?.[1];

export class Users {
  /** Settles once they have been read from the store. */
  readonly ready: Promise<void>;
  private readonly users = new Map<string, User>([[owner, { superuser: true, grants: {}, tokens: [] }]]);
  private readonly sessions = new Map<string, Set<() => void>>();
  private readonly tickets = new Map<string, { name: string; expires: number }>();
  private readonly writer = new Mutex();
  private readonly gate: PasswordGate;

  constructor(private readonly deps: Pick<Dependencies, "store" | "clock">) {
    this.gate = new PasswordGate(deps.clock);
    this.ready = deps.store.settings<User>(prefix).then((stored) => {
      for (const [name, user] of stored) this.users.set(name, user);
    });
    // Each login reports it.
    this.ready.catch(() => undefined);
  }

  all(): [string, User][] {
    return [...this.users].sort(([a], [b]) => (a < b ? -1 : 1));
  }

  /** With no cluster, it is `superuser` or nothing. */
  levelOf(name: string, cluster = ""): Level | undefined {
    const user = this.users.get(name);
    return user?.superuser
      ? "superuser"
      : user && Object.hasOwn(user.grants, cluster)
        ? user.grants[cluster]
        : undefined;
  }

  async verify(name: string, secret: string): Promise<boolean> {
    const user = this.users.get(name);
    if (holderOf(secret)) return this.expiryOf(name, secret) !== undefined;
    // The owner has no hash, and everyone knows that there is one.
    const attempt = async (): Promise<boolean> => name !== owner && matchesHash(secret, user?.password);
    const matches = await this.gate.check(name.slice(0, 64), attempt);
    return matches && this.users.get(name)?.password === user?.password;
  }

  expiryOf(name: string, token: string): number | undefined {
    const [digest, now] = [sha256(token), this.deps.clock.now()];
    return this.users.get(name)?.tokens.find(({ hash, expires }) => hash === digest && expires > now)?.expires;
  }

  /** `end` is called when the user loses something. Returns its removal. */
  attend(name: string, end: () => void): () => void {
    const sessions = this.sessions.get(name) ?? new Set();
    this.sessions.set(name, sessions.add(end));
    return () => void sessions.delete(end);
  }

  async add(name: string, password: string, superuser: boolean): Promise<void> {
    if (!userName.test(name))
      throw new KeelsonError(
        "invalid",
        `${quote(name)} cannot name a user`,
        "Use 2 to 50 lower-case letters, digits, dots, hyphens and plus signs.",
      );
    const user = { password: await hashPassword(password), superuser, grants: {}, tokens: [] };
    await this.writer.run(() => {
      if (this.users.has(name)) throw new KeelsonError("refused", `there is a user ${name} already`);
      return this.save(name, user);
    });
  }

  async remove(name: string): Promise<void> {
    await this.revise(name, () => undefined);
  }

  /** It ends every login of theirs. */
  async setPassword(name: string, password: string): Promise<void> {
    const hash = await hashPassword(password);
    await this.revise(name, (user) => ({ ...user, password: hash, tokens: [] }));
  }

  /** With no level, it is revoked. */
  setGrant(name: string, cluster: string, level: GrantLevel | undefined): Promise<void> {
    return this.revise(name, (user) => {
      if (user.superuser) throw new KeelsonError("refused", `${name} is a superuser, and has every cluster`);
      const others = Object.entries(user.grants).filter(([uuid]) => uuid !== cluster && this.deps.store.cluster(uuid));
      return { ...user, grants: Object.fromEntries(level ? [...others, [cluster, level]] : others) };
    });
  }

  async issueToken(name: string, lifetime: number): Promise<string> {
    const [token, now] = [`keelson_${name}_${randomBytes(24).toString("hex")}`, this.deps.clock.now()];
    await this.editTokens(name, (tokens) => [
      ...tokens.filter(({ expires }) => expires > now).slice(1 - mostTokens),
      { hash: sha256(token), expires: now + lifetime },
    ]);
    return token;
  }

  dropToken(name: string, token: string): Promise<void> {
    return this.editTokens(name, (tokens) => tokens.filter(({ hash }) => hash !== sha256(token)));
  }

  /** For the dashboard's link. It is kept in memory, and a user has one at a time. */
  issueTicket(name: string): string {
    const ticket = randomBytes(24).toString("hex");
    this.dropTickets(name);
    this.tickets.set(sha256(ticket), { name, expires: this.deps.clock.now() + ticketLifetime });
    return ticket;
  }

  redeemTicket(ticket: string): string | undefined {
    const held = this.tickets.get(sha256(ticket));
    this.tickets.delete(sha256(ticket));
    return held && held.expires > this.deps.clock.now() ? held.name : undefined;
  }

  private dropTickets(name: string): void {
    for (const [key, ticket] of this.tickets) if (ticket.name === name) this.tickets.delete(key);
  }

  private require(name: string): User {
    const user = this.users.get(name);
    if (!user)
      throw new KeelsonError("not-found", `user ${quote(name)} not found`, suggestion(name, [...this.users.keys()]));
    return user;
  }

  private editTokens(name: string, edit: (tokens: User["tokens"]) => User["tokens"]): Promise<void> {
    return this.writer.run(() => this.save(name, { ...this.require(name), tokens: edit(this.require(name).tokens) }));
  }

  /** What they have open was allowed under the old terms, so it is closed. */
  private revise(name: string, edit: (user: User) => User | undefined): Promise<void> {
    return this.writer.run(async () => {
      if (name === owner)
        throw new KeelsonError("refused", `${owner} is whoever can read the controller's home, and cannot be changed`);
      await this.save(name, edit(this.require(name)));
      this.dropTickets(name);
      for (const end of [...(this.sessions.get(name) ?? [])]) end();
    });
  }

  private async save(name: string, user: User | undefined): Promise<void> {
    await this.deps.store.putSetting(prefix + name, user);
    if (user) this.users.set(name, user);
    else this.users.delete(name);
  }
}
