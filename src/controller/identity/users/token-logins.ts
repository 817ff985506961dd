/** Gives users their tokens, and ends those. */
import type { Clock } from "../../../system/clock.ts";
import { sha256 } from "../../../system/digest.ts";
import type { Sessions } from "../sessions.ts";
import type { Tickets } from "../tickets.ts";
import { dashboardLifetime, newToken, withoutToken, withToken } from "../tokens.ts";
import type { UserRecords } from "./records.ts";
import { loginEntry } from "./trail.ts";

export class TokenLogins {
  constructor(
    private readonly records: UserRecords,
    private readonly sessions: Sessions,
    private readonly tickets: Tickets,
    private readonly clock: Clock,
  ) {}

  /** Whether this is a token of the user's that has not ended. */
  holds(name: string, token: string): boolean {
    const digest = sha256(token);
    const now = this.clock.now();
    const user = this.records.stored.get(name);
    return !!user && this.records.current(user).tokens.some(({ hash, expires }) => hash === digest && expires > now);
  }

  /** A token that is obtained with a `parent` token ends no later than that one. */
  async issue(name: string, lifetime: number, parent?: string): Promise<string> {
    const token = newToken(name);
    await this.records.writer.run(() => this.keep(name, token, lifetime, parent, "took a token"));
    return token;
  }

  /** Ends the token, those that were obtained with it, and every session of any of them. */
  drop(name: string, token: string): Promise<void> {
    return this.records.writer.run(async () => {
      const user = this.records.require(name);
      await this.records.save(
        name,
        { ...user, tokens: withoutToken(user.tokens, sha256(token)) },
        loginEntry(name, "logged out"),
      );
      this.tickets.dropOrphan(name, (parent) => this.holds(name, parent));
      this.sessions.end((each) => each.name === name && each.token !== undefined && !this.holds(name, each.token));
    });
  }

  /** Makes a session of a token that a dashboard's link offered, unless another has got there first. */
  signIn(name: string, token: string, source: string): Promise<void> {
    return this.records.writer.run(async () => {
      const ticket = this.tickets.behind(name, token);
      if (!ticket) return;
      await this.keep(
        name,
        token,
        dashboardLifetime,
        ticket.parent,
        `logged in to the dashboard by a link from ${source}`,
      );
      if (this.tickets.behind(name, token)) this.tickets.drop(name);
    });
  }

  private keep(
    name: string,
    token: string,
    lifetime: number,
    parent: string | undefined,
    message: string,
  ): Promise<void> {
    const user = this.records.require(name);
    const now = this.clock.now();
    const record = { hash: sha256(token), expires: now + lifetime, parent: parent && sha256(parent) };
    return this.records.save(name, { ...user, tokens: withToken(user.tokens, record, now) }, loginEntry(name, message));
  }
}
