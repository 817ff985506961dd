import { KeelsonError } from "../../basics/errors.ts";
import type { Draft } from "../../model/state/state.ts";

/** Starts a new epoch, which makes every unit replace its certificates and tokens. */
export function rotate(draft: Draft, reason: string): void {
  const { name, life, epoch } = draft.cluster;
  if (life !== "alive") throw new KeelsonError("refused", `${name} is being removed`);
  draft.update("cluster", "", { epoch: epoch + 1, renewAt: undefined });
  draft.record(name, `renewing every certificate and token, ${reason}`);
}
