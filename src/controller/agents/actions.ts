/** Actions are stored while someone waits for them, or for a day. */

import { KeelsonError } from "../../basics/errors.ts";
import { quote, suggestion } from "../../basics/suggest.ts";
import { type CharmMeta, valuesOf } from "../../model/charm-meta/charm-meta.ts";
import { refuseIfHalted } from "../../model/plan/pause.ts";
import type { Data } from "../../model/state/entities.ts";
import type { Draft, State } from "../../model/state/state.ts";
import type { ActionResult } from "../../rpc/cluster-methods.ts";
import type { Dependencies } from "../dependencies.ts";
import type { Signals } from "../signals.ts";

/** This limit is for the actions of Juju's clients, and for those whose controller ended before it could remove them. */
const abandonedAfter = 86_400_000;

interface Wish {
  readonly unit: string;
  readonly action: string;
  readonly params: Data;
}

function paramsFor(declared: CharmMeta["actions"][string], { action, params }: Wish): string {
  const extra = Object.keys(declared.open ? params : {}).map((key) => [key, { type: "string", description: "" }]);
  const values = valuesOf({ ...Object.fromEntries(extra), ...declared.params }, params, action, "parameter");
  const missing = declared.required.filter((key) => !Object.hasOwn(values, key));
  if (missing.length > 0)
    throw new KeelsonError("invalid", `${action} needs ${missing.join(", ")}`, "Give each as key=value.");
  const decode = (key: string, value: unknown): unknown => {
    try {
      return declared.params[key]?.type === "json" ? JSON.parse(String(value)) : value;
    } catch {
      throw new KeelsonError("invalid", `${action}'s parameter ${key} must be JSON`);
    }
  };
  return JSON.stringify(Object.fromEntries(Object.entries(values).map(([key, value]) => [key, decode(key, value)])));
}

export function enqueue(draft: Draft, wish: Wish): string {
  refuseIfHalted(draft.cluster);
  const leader = wish.unit.endsWith("/leader") ? draft.get("lease", wish.unit.split("/")[0] ?? "")?.holder : undefined;
  const { name: unit, application } = draft.require("unit", leader ?? wish.unit);
  const actions = new Map(Object.entries(draft.get("charm", application)?.meta.actions ?? {}));
  const declared = actions.get(wish.action);
  if (!declared) {
    const hint = actions.size > 0 ? suggestion(wish.action, [...actions.keys()]) : "It has none.";
    throw new KeelsonError("not-found", `${application} has no action ${quote(wish.action)}`, hint);
  }
  for (const { id, askedAt } of draft.all("action"))
    if (askedAt < draft.now - abandonedAfter) draft.delete("action", id);
  const id = String(draft.next("action") + 1);
  const params = paramsFor(declared, wish);
  draft.put("action", id, { id, unit, name: wish.action, params, state: "pending", askedAt: draft.now });
  draft.record(unit, `to run the action ${wish.action}`);
  return id;
}

interface ActionNeeds {
  readonly deps: Pick<Dependencies, "store">;
  readonly signals: Pick<Signals, "listen">;
}

/** If the caller leaves before the action has started, it never starts. */
export async function runAction(
  { deps: { store }, signals }: ActionNeeds,
  state: State,
  wish: Wish,
  { actor, closed }: { actor: string; closed: AbortSignal },
): Promise<ActionResult> {
  const { uuid } = state.cluster;
  const id = await store.transact(uuid, actor, (draft) => enqueue(draft, wish));
  try {
    return await signals.listen(uuid, async (notifier) => {
      for (; !closed.aborted; await notifier.wait(closed)) {
        const action = state.get("action", id);
        if (!action) break;
        const { unit, name, state: status, message = "", log = [], results = "{}" } = action;
        if (status === "completed" || status === "failed")
          return { unit, action: name, status, message, log, results: JSON.parse(results) };
      }
      throw new KeelsonError("failed", `${wish.unit} went before ${wish.action} had ended`);
    });
  } finally {
    await store.transact(uuid, actor, (draft) => draft.delete("action", id));
  }
}
