/** Checks the passwords with which users log in, and puts the outcomes in the trail. */
import { owner } from "../../model/state/access-list.ts";
import type { TrailEntry } from "../../store/audit-trail.ts";
import type { Dependencies } from "../dependencies.ts";
import { strangerActor, userActor } from "./actors.ts";
import { matchesHash, PasswordGate, type PasswordHash } from "./passwords.ts";

/** Some clients send their password with every request, so a user's logins from one address count as one for this long. */
const sameLoginFor = 3_600_000;

export class PasswordLogins {
  private readonly gate: PasswordGate;
  private readonly recorded = new Map<string, { readonly source: string; readonly at: number }>();

  constructor(private readonly deps: Pick<Dependencies, "store" | "clock">) {
    this.gate = new PasswordGate(deps.clock);
  }

  /** `user` is missing if nobody has the name. `source` is the address that the password came from. */
  check(
    name: string,
    user: { password?: PasswordHash } | undefined,
    password: string,
    source: string,
  ): Promise<boolean> {
    return this.gate.check(name.slice(0, 64), source, async () => {
      // The owner has no hash, and everyone knows that there is one.
      const matches = name !== owner && (await matchesHash(password, user?.password));
      const entry = matches ? this.successOf(name, source) : failureOf(user && name, source);
      // A full disk must not keep out those who could mend it.
      if (entry) await this.deps.store.note(entry).catch(() => undefined);
      return matches;
    });
  }

  private successOf(name: string, source: string): TrailEntry | undefined {
    const at = this.deps.clock.now();
    const last = this.recorded.get(name);
    if (last?.source === source && at - last.at < sameLoginFor) return;
    this.recorded.set(name, { source, at });
    return { ledger: "logins", actor: userActor(name), subject: name, message: `gave their password from ${source}` };
  }
}

/** A name that nobody has is not recorded, since it may be a password that was typed in the wrong place. */
function failureOf(name: string | undefined, source: string): TrailEntry {
  const message = `a wrong password came from ${source}`;
  return { ledger: "logins", level: "warning", actor: strangerActor, subject: name ?? "(no such user)", message };
}
