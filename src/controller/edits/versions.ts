/** The edits that may move a cluster's versions. Only `up` and Magnum's upgrade make them. */
import { isDeepStrictEqual } from "node:util";
import { kindOf } from "../../engines/index.ts";
import type { Change, Intent } from "../../model/plan/plan.ts";
import { wantedOf } from "../../model/state/components.ts";
import type { ComponentRecord } from "../../model/state/entities.ts";
import type { Draft } from "../../model/state/state.ts";
import { componentNames, type SourceChoice } from "../../releases/components.ts";
import { describeComponents, describeSteps } from "../../releases/wording.ts";
import { refusalOf } from "../../spec/cluster-file.ts";
import type { Spec } from "../../spec/spec.ts";
import type { Dependencies } from "../dependencies.ts";
import { applySpec } from "./edits.ts";

/** Finding the source may ask the network, so it is not done for a cluster that has no components. */
export async function sourceFor(artifacts: Dependencies["artifacts"], spec: Spec): Promise<SourceChoice | undefined> {
  return kindOf(spec).versioning && artifacts.source();
}

/** Steps that an earlier `up` has shown are listed again only when the way has changed. */
function stepChanges(before: ComponentRecord, after: ComponentRecord): Change[] {
  if (isDeepStrictEqual(before.ahead, after.ahead)) return [];
  const steps = describeSteps(after.running, after.ahead);
  const dropped = describeSteps(before.running, before.ahead).filter(
    (step) => !steps.some((kept) => isDeepStrictEqual(kept, step)),
  );
  return [
    ...dropped.map(({ name, detail }): Change => ({ action: "remove", kind: "upgrade", name, detail })),
    ...steps.map(({ name, detail }, index): Change => {
      const place = steps.length > 1 ? `step ${index + 1} of ${steps.length}, ` : "";
      return { action: "change", kind: "upgrade", name, detail: `${detail}; ${place}after a snapshot of etcd` };
    }),
  ];
}

/** A cluster that has never run has no steps to take, and just starts from other versions. */
function startChanges(before: ComponentRecord, after: ComponentRecord): Change[] {
  if (componentNames.every((name) => before.running[name] === after.running[name])) return [];
  return [{ action: "change", kind: "setting", name: "components", detail: describeComponents(after.running) }];
}

function refuseAddressesInUse(draft: Draft, spec: Spec): void {
  const machines = draft.all("machine").flatMap(({ name, node }) => (node ? { name, address: node.address } : []));
  const problems = kindOf(spec).checkAddresses?.(spec, machines) ?? [];
  if (problems.length > 0) throw refusalOf(problems);
}

/** Applies a spec, and sets the cluster on its way to the versions that the spec and the source call for. */
export function applySpecAndVersions(
  draft: Draft,
  wanted: Spec,
  source: Intent["source"],
  choice: SourceChoice | undefined,
): Change[] {
  const { versioning } = kindOf(wanted);
  refuseAddressesInUse(draft, wanted);
  const before = draft.cluster.components;
  if (!versioning || !before || !choice) return applySpec(draft, wanted, source);
  const after = versioning.revise(draft, before, wanted, choice);
  draft.update("cluster", "", { components: after });
  const steps = stepChanges(before, after);
  const spec = { ...wanted, version: wantedOf(after).kubernetes };
  const changes = applySpec(draft, spec, source, steps.length > 0 ? wantedOf(after) : undefined);
  const restarts = changes.filter(({ kind }) => kind === "restart");
  const others = changes.filter(({ kind }) => kind !== "restart");
  return [...others, ...startChanges(before, after), ...steps, ...restarts];
}
