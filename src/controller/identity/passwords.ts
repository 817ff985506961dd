/** Users' passwords: hashed with scrypt, and slow to guess. */
import { randomBytes, scrypt, timingSafeEqual } from "node:crypto";
import { KeelsonError } from "../../basics/errors.ts";
import { backoff, type Clock, pause } from "../../system/clock.ts";
import { Limit, Mutex } from "../../system/concurrency.ts";

/** One of the settings that OWASP gives as equals. It needs 32 MiB. */
const cost = { N: 2 ** 15, r: 8, p: 3 } as const;
const hashing = new Limit(2);

/** A hash carries its cost, so that later hashes can have another. */
export interface PasswordHash {
  readonly N: number;
  readonly r: number;
  readonly p: number;
  readonly salt: string;
  readonly hash: string;
}

function derive(password: string, { N, r, p, salt }: Omit<PasswordHash, "hash">): Promise<Buffer> {
  const run = (): Promise<Buffer> =>
    new Promise((resolve, reject) =>
      scrypt(password.normalize("NFC"), salt, 32, { N, r, p, maxmem: 256 * N * r }, (error, key) =>
        error ? reject(error) : resolve(key),
      ),
    );
  return hashing.run(run);
}

export async function hashPassword(password: string): Promise<PasswordHash> {
  if (password.length < 8 || password.length > 1024)
    throw new KeelsonError("invalid", "a password has from 8 to 1,024 characters");
  const settings = { ...cost, salt: randomBytes(16).toString("base64") };
  return { ...settings, hash: (await derive(password, settings)).toString("base64") };
}

const nobodys: PasswordHash = { ...cost, salt: "", hash: Buffer.alloc(32).toString("base64") };

/** A name that has no password costs the same, so the time taken says nothing. */
export async function matchesHash(password: string, held: PasswordHash = nobodys): Promise<boolean> {
  return timingSafeEqual(await derive(password, held), Buffer.from(held.hash, "base64"));
}

const delays = { first: 250, longest: 10_000, refusedBeyond: 20_000, forgottenAfter: 900_000 } as const;
const mostRemembered = 10_000;
const mostWaitingAtOneSource = 10;

/**
 * Each try at a name makes the next wait longer, until one succeeds. Tries from one source address are hashed one at a
 * time and only so many may wait, so a flood from there neither fills the queue nor holds up anyone elsewhere.
 */
export class PasswordGate {
  private readonly names = new Map<string, { tries: number; nextAt: number }>();
  private readonly sources = new Map<string, { waiting: number; readonly turns: Mutex }>();

  constructor(private readonly clock: Clock) {}

  async check(name: string, source: string, attempt: () => Promise<boolean>): Promise<boolean> {
    const queue = this.sources.get(source) ?? { waiting: 0, turns: new Mutex() };
    if (queue.waiting >= mostWaitingAtOneSource)
      throw new KeelsonError("unauthorized", "too many logins at once from your address", "Try again in a minute.");
    const delay = this.countTry(name);
    this.sources.set(source, queue);
    queue.waiting++;
    try {
      if (delay > 0) await pause(this.clock, delay);
      const matches = await queue.turns.run(attempt);
      if (matches) this.names.delete(name);
      return matches;
    } finally {
      if (--queue.waiting === 0) this.sources.delete(source);
    }
  }

  /** Returns how long this try must wait. */
  private countTry(name: string): number {
    const now = this.clock.now();
    const last = this.names.get(name);
    const { tries, nextAt } = last && last.nextAt > now - delays.forgottenAfter ? last : { tries: 0, nextAt: now };
    if (nextAt - now > delays.refusedBeyond)
      throw new KeelsonError("unauthorized", "too many failed logins", "Try again in a minute.");
    this.names.delete(name);
    this.names.set(name, {
      tries: tries + 1,
      nextAt: Math.max(now, nextAt) + backoff(tries + 1, delays.first, delays.longest),
    });
    if (this.names.size > mostRemembered) this.names.delete(this.names.keys().next().value ?? "");
    return nextAt - now;
  }
}
