import { KeelsonError } from "../../basics/errors.ts";
import { type Change, confirmationsOf } from "../../model/plan/plan.ts";
import type { Draft } from "../../model/state/state.ts";
import type { UserCall } from "../facades/handlers.ts";
import { modelOf } from "../facades/handlers.ts";

/** A user of a model, whether over RPC or HTTP. */
export type Editor = Pick<UserCall, "controller" | "actor" | "levelOn" | "model">;

/** A call confirms its whole plan, but for the volumes that it would erase. Only `destroy-storage` confirms those. */
export async function edit(
  editor: Editor,
  run: (draft: Draft) => Change[],
  terms: { readonly "dry-run"?: boolean; readonly "destroy-storage"?: boolean } = {},
): Promise<object> {
  const { controller, actor, levelOn } = editor;
  const { uuid } = modelOf(editor).cluster;
  const { changes } = await controller.clusters.change(uuid, { actor, levelOn, confirmed: [], dryRun: true }, run);
  const volumes = changes.filter(({ kind }) => kind === "volume").map(({ name }) => name);
  if (volumes.length > 0 && !terms["destroy-storage"]) {
    const hint = "Remove the unit with destroy-storage set, or use the keelson command, which asks first.";
    throw new KeelsonError("refused", `this would erase ${volumes.join(", ")}`, hint);
  }
  if (terms["dry-run"]) return {};
  await controller.clusters.change(uuid, { actor, levelOn, confirmed: confirmationsOf(changes), dryRun: false }, run);
  return {};
}
