/** Juju's predefined action `juju-exec`, which runs a shell command. Whoever may ask for it is root on the machine. */
import { KeelsonError } from "../../basics/errors.ts";
import { refuseIfHalted } from "../../model/plan/pause.ts";
import type { Draft, State } from "../../model/state/state.ts";
import { operatedAt } from "../../model/views/placement.ts";

const longestCommand = 64 * 1024;
/** Nobody waits for these in the controller, so they are dropped a day after they were asked for. */
const abandonedAfter = 86_400_000;

/** Only a Juju charm's unit has a hook context. A command for any other runs on its machine. */
function placeOf(state: State, receiver: string): { unit: string; machine?: string } {
  if (!receiver.includes("/")) return { unit: receiver, machine: state.require("machine", receiver).name };
  const leader = receiver.endsWith("/leader") ? state.get("lease", receiver.split("/")[0] ?? "")?.holder : undefined;
  const { name, application, machine } = state.require("unit", leader ?? receiver);
  if (operatedAt(machine)) throw new KeelsonError("refused", `${name} runs in a pod`, "Use `kubectl exec`.");
  return state.get("charm", application)?.meta.kind === "juju" ? { unit: name } : { unit: name, machine };
}

/** `receiver` is a unit, an application's `/leader` or a machine, and `timeout` is in milliseconds. Returns the action's id. */
export function enqueueCommand(draft: Draft, receiver: string, wish: { command: string; timeout?: number }): string {
  refuseIfHalted(draft.cluster);
  const { command: text, timeout } = wish;
  if (text.trim() === "" || text.includes("\0") || text.length > longestCommand)
    throw new KeelsonError("invalid", "a command must be text of up to 64 KiB");
  const place = placeOf(draft, receiver);
  for (const { id, askedAt } of draft.all("action"))
    if (askedAt < draft.now - abandonedAfter) draft.delete("action", id);
  const id = String(draft.next("action") + 1);
  draft.put("action", id, {
    id,
    ...place,
    name: "juju-exec",
    params: JSON.stringify({ command: text, timeout: (timeout ?? 0) * 1e6 }),
    command: { text, timeout: timeout || undefined },
    state: "pending",
    askedAt: draft.now,
  });
  draft.record(place.unit, "to run a command");
  return id;
}
