import * as z from "zod";
import { type GrantLevel, grantLevels } from "../model/access.ts";
import { method } from "./method.ts";

export interface UserSummary {
  readonly name: string;
  readonly superuser: boolean;
  /** By the cluster's name. */
  readonly access: Readonly<Record<string, GrantLevel>>;
}

const name = z.string().min(1).max(256);
const password = z.string();

export const userMethods = {
  "Users.Me": method("user", {}).returns<UserSummary>(),
  "Users.List": method("superuser", {}).returns<{ users: UserSummary[] }>(),
  "Users.Add": method("superuser", { user: name, password, superuser: z.boolean().default(false) }).returns(),
  "Users.Remove": method("superuser", { user: name }).returns(),
  /** One's own needs the `old` one, unless one is a superuser. Another's needs a superuser. */
  "Users.SetPassword": method("user", { user: name, password, old: password.default("") }).returns(),
  /** With no level, it revokes. */
  "Users.Grant": method("admin", { cluster: name, user: name, level: z.enum(grantLevels).optional() }).returns(),
  /** What a client keeps in place of the password. It lasts no longer than a token that this connection logged in with. */
  "Users.Token": method("user", {}).returns<{ token: string }>(),
  /** Ends the token that this connection logged in with. */
  "Users.Logout": method("user", {}).returns(),
  /** Opens the dashboard once. */
  "Users.Ticket": method("user", {}).returns<{ ticket: string }>(),
} as const;
