/** How values travel in relation data, where everything is a string and the other side may be anyone's charm. */
import type { Endpoint, Member } from "../sdk/index.ts";

/** As Python spells them, which is what the older charms read. */
export const encodeBoolean = (value: boolean): string => (value ? "True" : "False");
export const isTrue = (text: string | undefined): boolean => text === "True" || text === "true";

export function decodeJson(text: string | undefined): unknown {
  // Most keys are absent most of the time, and a thrown error costs far more than a parse.
  if (!text) return;
  try {
    return JSON.parse(text);
  } catch {
    return;
  }
}

export function membersOf({ relations }: Endpoint): Member[] {
  return relations.flatMap((relation) => relation.members);
}

export function publishAll({ relations }: Endpoint, changes: Readonly<Record<string, string | undefined>>): void {
  for (const relation of relations) relation.publish(changes);
}
