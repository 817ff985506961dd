import type { Command } from "../../unit-runtime/commands.ts";
import type { HookContext, Place } from "../hook-context.ts";

/** Finds the relation and the remote unit that a command has named. A relation's only remote unit need not be named. */
export function placeOf(context: HookContext, command: Command): Place | undefined {
  const { remoteUnit, remoteApplication, forcesRemoteUnit } = command;
  if (command.relation === undefined) return;
  const { id, endpoint, application, members } = context.relation(command.relation);
  const relation = { id, endpoint, application };
  if (remoteApplication && remoteApplication !== application)
    throw new Error(`relation ${id} is with ${application}, and not with ${remoteApplication}`);
  if (forcesRemoteUnit || (remoteApplication && !remoteUnit)) return { relation, unit: remoteUnit };
  const units = Object.keys(members).sort();
  const unit = remoteUnit ?? (units.length === 1 ? units[0] : undefined);
  if (unit && units.includes(unit)) return { relation, unit };
  if (units.length === 0) throw new Error(`cannot infer remote unit in empty relation ${id}`);
  throw new Error(
    `${unit ? `unknown remote unit ${unit}` : "ambiguous remote unit"}; possibilities are ${units.join(", ")}`,
  );
}
