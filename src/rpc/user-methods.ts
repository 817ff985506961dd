import * as z from "zod";
import { type GrantLevel, grantLevels } from "../model/state/access-list.ts";
import type { ClusterEvent } from "../model/state/entities.ts";
import { method, name } from "./method.ts";

export interface UserSummary {
  readonly name: string;
  readonly superuser: boolean;
  /** The user's level on each cluster, by the cluster's name. */
  readonly access: Readonly<Record<string, GrantLevel>>;
}

/** A machine of a control plane that has yet to take in a change of access. */
export interface LaggingMachine {
  readonly cluster: string;
  readonly machine: string;
}

/** A change of access is answered once the clusters' own APIs go by it, or have had some seconds to. */
export interface AccessChange {
  readonly lagging: readonly LaggingMachine[];
}

const password = z.string();

export const userMethods = {
  "Users.Me": method("user", {}).returns<UserSummary>(),
  "Users.List": method("superuser", {}).returns<{ users: UserSummary[] }>(),
  "Users.Add": method("superuser", {
    user: name,
    password,
    superuser: z.boolean().default(false),
  }).returns<AccessChange>(),
  "Users.Remove": method("superuser", { user: name }).returns<AccessChange>(),
  /** Users may set their own password by giving the `old` one. Superusers may set anyone's without it. */
  "Users.SetPassword": method("user", { user: name, password, old: password.default("") }).returns(),
  /** With no level, it revokes. */
  "Users.Grant": method("admin", {
    cluster: name,
    user: name,
    level: z.enum(grantLevels).optional(),
  }).returns<AccessChange>(),
  /** Returns a token to keep in place of the password. It lasts no longer than a token that this connection logged in with. */
  "Users.Token": method("user", {}).returns<{ token: string }>(),
  /** Ends the token that this connection logged in with, those that were obtained with it, and all their connections. */
  "Users.Logout": method("user", {}).returns(),
  /** Returns a ticket that signs in to the dashboard once, for no longer than a token that this connection logged in with. */
  "Users.Ticket": method("user", {}).returns<{ ticket: string }>(),
  /** Returns the next part of the trail of what users have done. `after` is the id of the last event that was read. */
  "Users.Trail": method("superuser", { after: z.int().min(0).default(0) }).returns<{
    events: (ClusterEvent & { cluster?: string })[];
  }>(),
} as const;
