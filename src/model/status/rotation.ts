import { rotationPhases } from "../state/authorities.ts";
import type { Cluster } from "../state/entities.ts";
import type { RotationSummary } from "./status.ts";

export function summarizeRotation({ rotation }: Cluster): RotationSummary | undefined {
  if (!rotation) return;
  const { phase, since, restsUntil } = rotation;
  const work = restsUntil ? "giving pods time to read their new tokens" : rotationPhases[phase];
  return {
    phase,
    since: new Date(since).toISOString(),
    message: `replacing the authorities: ${work}`,
    hint: restsUntil
      ? `It goes on by itself at ${new Date(restsUntil).toISOString()}.`
      : "A phase ends when the whole cluster is ready. Mend or remove any machine that is away.",
  };
}
