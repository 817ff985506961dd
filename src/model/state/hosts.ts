import { hostKey } from "../../basics/endpoints.ts";
import type { Machine } from "./entities.ts";
import type { State } from "./state.ts";

/** Returns the older machine that has yet to leave this one's host. */
export function holderOf(state: State, { host, number }: Machine): Machine | undefined {
  if (!host) return;
  const keysOf = (machine: Machine): string[] => [hostKey(machine.host ?? "")];
  return state.lookUp("machine", "host", keysOf, hostKey(host)).find((other) => other.number < number);
}
