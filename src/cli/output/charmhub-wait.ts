import { storeNameOf } from "../../spec/settings/charmhub.ts";
import { note } from "./output.ts";

const quietFor = 3000;

/** A plan needs its charms, so its call can take as long as a download. If it does, this says what it may be waiting for. */
export function notingCharmhub<T>(
  applications: Readonly<Record<string, { readonly charm?: unknown }>> | undefined,
  plan: Promise<T>,
): Promise<T> {
  const names = Object.values(applications ?? {}).flatMap(({ charm }) => storeNameOf({ charm: String(charm) }) ?? []);
  if (names.length === 0) return plan;
  const timer = setTimeout(
    () =>
      note(
        `The controller is making the plan, and first fetches what it lacks of ${[...new Set(names)].join(", ")} from Charmhub.`,
      ),
    quietFor,
  );
  return plan.finally(() => clearTimeout(timer));
}
