/** What the stages of a machine's reboot mean to the rest of Keelson. */
import type { Machine } from "./entities.ts";

/** Its reboot has been asked for, and it has yet to work again after that. A removal takes the place of a reboot. */
export const hasRebootAhead = ({ life, reboot }: Machine): boolean =>
  life === "alive" && reboot !== undefined && reboot.stage !== "done";

/** It has been told to reboot, so its silence is no fault yet. */
export const isExpectedBack = ({ life, reboot, poweredOff }: Machine): boolean =>
  life === "alive" && !poweredOff && reboot?.orderedAt !== undefined && !reboot.isOverdue;
