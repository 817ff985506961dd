/** The users and the access of the identity provider's groups, as the store keeps them, with a copy in memory. */
import { KeelsonError } from "../../../basics/errors.ts";
import { quote, suggestion } from "../../../basics/suggest.ts";
import { type GrantLevel, owner } from "../../../model/state/access-list.ts";
import type { TrailEntry } from "../../../store/audit-trail.ts";
import { Mutex } from "../../../system/concurrency.ts";
import type { Dependencies } from "../../dependencies.ts";
import type { PasswordHash } from "../passwords.ts";
import { type GroupAccess, noGroupAccess, type Provided, standingOf } from "../sso/provided-users.ts";
import type { Token } from "../tokens.ts";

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

const prefix = "user/";
/** For each name that has been removed, the generation of the last user who had it. */
const formerPrefix = "former-user/";
const groupAccessSetting = "sso/groups";

export class UserRecords {
  /** This settles once the users have been read from the store. */
  readonly ready: Promise<void>;
  /** Whoever reads a record in order to change it holds this until the change is saved. */
  readonly writer = new Mutex();
  private readonly users = new Map<string, User>([[owner, { superuser: true, grants: {}, tokens: [] }]]);
  private ofGroups = noGroupAccess;

  constructor(private readonly deps: Pick<Dependencies, "store" | "clock">) {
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

  get stored(): ReadonlyMap<string, User> {
    return this.users;
  }

  get groupAccess(): GroupAccess {
    return this.ofGroups;
  }

  /** `known` holds the names that the error may suggest. */
  require(name: string, known: readonly string[] = [...this.users.keys()]): User {
    const user = this.users.get(name);
    if (!user) throw new KeelsonError("not-found", `user ${quote(name)} not found`, suggestion(name, known));
    return user;
  }

  /** Returns the user with the access and the logins that they have at this moment. */
  current(user: User): User {
    if (!user.provided) return user;
    return { ...user, ...standingOf(user.provided, user.tokens, this.ofGroups, this.deps.clock.now()) };
  }

  /** A new user who has the name of one that was removed gets the next generation. */
  async add(name: string, user: User, entry?: TrailEntry): Promise<void> {
    const former = (await this.deps.store.settings<number>(formerPrefix)).get(name);
    await this.save(name, former ? { ...user, generation: former + 1 } : user, entry);
  }

  async save(name: string, user: User, entry?: TrailEntry): Promise<void> {
    await this.deps.store.putSetting(prefix + name, user, entry);
    this.users.set(name, user);
  }

  async remove(name: string, entry: TrailEntry): Promise<void> {
    const { generation = 1 } = this.require(name);
    // This comes first, so that no crash frees the name without it.
    await this.deps.store.putSetting(formerPrefix + name, generation);
    await this.deps.store.putSetting(prefix + name, undefined, entry);
    this.users.delete(name);
  }

  async saveGroupAccess(access: GroupAccess, entry: TrailEntry): Promise<void> {
    await this.deps.store.putSetting(groupAccessSetting, access, entry);
    this.ofGroups = access;
  }
}
