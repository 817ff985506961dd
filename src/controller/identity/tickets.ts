import { randomBytes } from "node:crypto";
import type { Clock } from "../../system/clock.ts";
import { sha256 } from "../../system/digest.ts";
import { newToken } from "./tokens.ts";

const ticketLifetime = 120_000;
const mostOffers = 20;

interface Ticket {
  readonly hash: string;
  readonly expires: number;
  /** The token that asked for it, unless a password did. */
  readonly parent?: string;
  /** The hashes of the tokens that its link has given out. None is valid until it signs in. */
  offers: readonly string[];
}

/**
 * The dashboard's one-time links. A browser may fetch a link several times, so each fetch only offers a token, and the
 * first of those to sign in uses the link up. They are kept in memory, and a user has one at a time.
 */
export class Tickets {
  private readonly byUser = new Map<string, Ticket>();

  constructor(private readonly clock: Clock) {}

  issue(name: string, parent?: string): string {
    const ticket = randomBytes(24).toString("hex");
    this.byUser.set(name, { hash: sha256(ticket), expires: this.clock.now() + ticketLifetime, parent, offers: [] });
    return ticket;
  }

  /** Returns nothing for a ticket that is unknown, used or too old. */
  offer(ticket: string): string | undefined {
    const hash = sha256(ticket);
    const [name, held] = [...this.byUser].find(([, each]) => each.hash === hash) ?? [];
    if (!name || !held || held.expires <= this.clock.now()) return;
    const token = newToken(name);
    held.offers = [...held.offers, sha256(token)].slice(-mostOffers);
    return token;
  }

  /** The ticket that offered this token, if it can still sign in. */
  behind(name: string, token: string): Pick<Ticket, "parent"> | undefined {
    const held = this.byUser.get(name);
    return held && held.expires > this.clock.now() && held.offers.includes(sha256(token)) ? held : undefined;
  }

  drop(name: string): void {
    this.byUser.delete(name);
  }

  /** Drops the user's ticket if the token that asked for it has ended. */
  dropOrphan(name: string, isLive: (token: string) => boolean): void {
    const parent = this.byUser.get(name)?.parent;
    if (parent && !isLive(parent)) this.drop(name);
  }
}
