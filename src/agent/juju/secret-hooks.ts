/**
 * The hooks that a secret's owner gets. They follow from the view, the time, and the unit's record of those that it has run,
 * so the controller keeps no timer and a restart of the agent loses none.
 */
import { obsoleteIn, revisionsOf, rotationAfter } from "../../model/secrets/revisions.ts";
import type { SecretView, UnitView } from "../../model/views/view.ts";
import type { Hook } from "./sequence.ts";

/** Juju asks again this often, until an expired revision is removed or a rotation has made a new one. */
const reminderInterval = 5 * 60_000;

/** This says when each hook that is still owed last ran. */
export type SecretHookRuns = Readonly<Record<string, number>>;

interface Owed {
  readonly hook: Hook;
  readonly at: number;
}

const keyOf = ({ event, secret, revision = 0 }: Hook): string => `${event} ${secret} ${revision}`;

export const isOwnersHook = ({ event }: Hook): boolean =>
  event === "secret-expired" || event === "secret-rotate" || event === "secret-remove";

/** Only the leader manages its application's secrets. */
export const manages = (unit: UnitView, { owner }: SecretView): boolean =>
  owner === unit.name || (owner === unit.application && unit.term !== undefined);

function* owedFor(id: string, secret: SecretView): Generator<Owed> {
  for (const revision of revisionsOf(secret)) {
    const at = secret.expiries?.[revision];
    if (at !== undefined) yield { hook: { event: "secret-expired", secret: id, revision }, at };
  }
  if (secret.rotatesAt !== undefined) yield { hook: { event: "secret-rotate", secret: id }, at: secret.rotatesAt };
  for (const revision of obsoleteIn(secret, secret.inUse ?? []))
    yield { hook: { event: "secret-remove", secret: id, revision }, at: 0 };
}

function owedTo(unit: UnitView): Owed[] {
  if (unit.life !== "alive") return [];
  return Object.entries(unit.secrets ?? {})
    .filter(([, secret]) => manages(unit, secret))
    .flatMap(([id, secret]) => [...owedFor(id, secret)]);
}

/** A hook that failed is not tried again once its secret has gone, or has become another leader's concern. */
export const isStillOwed = (unit: UnitView, hook: Hook): boolean =>
  owedTo(unit).some((owed) => keyOf(owed.hook) === keyOf(hook));

/** Returns the hook that is due, or else the one that will be first. `secret-remove` runs once for each revision. */
export function nextSecretHook(runs: SecretHookRuns, unit: UnitView, now: number): Owed | undefined {
  const owed = owedTo(unit).flatMap(({ hook, at }) => {
    const last = runs[keyOf(hook)];
    if (last === undefined || last < at) return [{ hook, at }];
    return hook.event === "secret-remove" ? [] : [{ hook, at: last + reminderInterval }];
  });
  return owed.find(({ at }) => at <= now) ?? owed.sort((a, b) => a.at - b.at)[0];
}

export function withRun(runs: SecretHookRuns, unit: UnitView, hook: Hook, now: number): SecretHookRuns {
  const owed = new Set(owedTo(unit).map((each) => keyOf(each.hook)));
  return { ...Object.fromEntries(Object.entries(runs).filter(([key]) => owed.has(key))), [keyOf(hook)]: now };
}

/**
 * Returns when a secret that has just been rotated is due again. Turns that were missed are not made up for. As in Juju, a
 * revision that would expire before then brings the next one forward.
 */
export function nextRotation({ rotation, rotatesAt, expiries, revision }: SecretView, now: number): number | undefined {
  const onSchedule = rotationAfter(rotation, rotatesAt ?? now);
  const next = onSchedule !== undefined && onSchedule > now ? onSchedule : rotationAfter(rotation, now);
  const expiry = expiries?.[revision];
  const soon = now + reminderInterval;
  return next !== undefined && expiry !== undefined && expiry < next && soon < expiry ? soon : next;
}
