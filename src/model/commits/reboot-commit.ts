import type { Unit } from "../state/entities.ts";
import type { Draft } from "../state/state.ts";
import type { Commit } from "../views/view.ts";

/**
 * A node names its boot once it is drained, and again when it finds itself in another. An order holds only for the first
 * of those, so however often it is repeated, the machine reboots once.
 */
export function noteBoot(draft: Draft, unit: Unit, { serial, id }: NonNullable<Commit["boot"]>): void {
  const reboot = draft.get("machine", unit.machine)?.reboot;
  if (reboot?.serial !== serial || draft.isUserApplication(unit.application)) return;
  if (reboot.stage === "draining")
    draft.update("machine", unit.machine, { reboot: { serial, stage: "drained", boot: id } });
  else if (reboot.boot !== undefined && reboot.boot !== id) {
    draft.update("machine", unit.machine, { reboot: { serial, stage: "returning" } });
    draft.record(unit.machine, "has rebooted");
  }
}
