/** A secret's revisions: which are kept, and when the next is due. */
import { isDeepStrictEqual } from "node:util";
import { bytesOf, mebibyte } from "../state/budgets.ts";
import type { Data, OwnedSecret, RotationPolicy, Secret } from "../state/entities.ts";

/** Many charms never remove an old revision, so those that no unit stays on are dropped beyond these limits. */
const kept = { revisions: 10, bytes: mebibyte - 16 * 1024 } as const;

export const revisionsOf = ({ contents }: Pick<Secret, "contents">): number[] => Object.keys(contents).map(Number);

/** Returns the old revisions that no unit stays on, oldest first. */
export const obsoleteIn = (secret: OwnedSecret, inUse: readonly number[]): number[] =>
  revisionsOf(secret).filter((revision) => revision !== secret.revision && !inUse.includes(revision));

export function withoutRevisions<T extends OwnedSecret>(secret: T, unwanted: readonly number[]): T {
  if (unwanted.length === 0) return secret;
  const rest = <V>(map: Readonly<Record<string, V>>): Record<string, V> =>
    Object.fromEntries(Object.entries(map).filter(([revision]) => !unwanted.includes(Number(revision))));
  return { ...secret, contents: rest(secret.contents), expiries: secret.expiries && rest(secret.expiries) };
}

/** The same content makes no new revision. */
export function withContent<T extends OwnedSecret>(secret: T, content: Data, inUse: readonly number[]): T {
  if (isDeepStrictEqual(secret.contents[secret.revision], content)) return secret;
  const revision = secret.revision + 1;
  let revised: T = { ...secret, revision, contents: { ...secret.contents, [revision]: content } };
  for (const oldest of obsoleteIn(revised, inUse)) {
    if (revisionsOf(revised).length <= kept.revisions && bytesOf(revised) <= kept.bytes) break;
    revised = withoutRevisions(revised, [oldest]);
  }
  return revised;
}

/** Notes the times of a change. A secret that an earlier release stored has none for what happened before. */
export function stamped(before: Secret | undefined, after: Secret, now: number): Secret {
  const times = revisionsOf(after).flatMap((revision) => {
    const at = before?.contents[revision] ? before.revisedAt?.[revision] : now;
    return at === undefined ? [] : [[revision, at]];
  });
  return { ...after, createdAt: before ? before.createdAt : now, updatedAt: now, revisedAt: Object.fromEntries(times) };
}

const periods: Readonly<Record<Exclude<RotationPolicy, "never">, { hours?: number; months?: number }>> = {
  hourly: { hours: 1 },
  daily: { hours: 24 },
  weekly: { hours: 7 * 24 },
  monthly: { months: 1 },
  quarterly: { months: 3 },
  yearly: { months: 12 },
};

export function rotationAfter(policy: RotationPolicy | undefined, last: number): number | undefined {
  if (policy === undefined || policy === "never") return;
  const { hours = 0, months = 0 } = periods[policy];
  const date = new Date(last + hours * 3_600_000);
  return date.setUTCMonth(date.getUTCMonth() + months);
}
