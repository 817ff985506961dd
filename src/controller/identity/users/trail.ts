/** The entries that the audit trail gets for a change to a user, and for a login. */
import type { TrailEntry } from "../../../store/audit-trail.ts";
import { userActor } from "../actors.ts";

export const changeEntry = (actor: string, subject: string, message: string): TrailEntry => ({
  ledger: "users",
  actor,
  subject,
  message,
});

export const loginEntry = (name: string, message: string): TrailEntry => ({
  ledger: "logins",
  actor: userActor(name),
  subject: name,
  message,
});
