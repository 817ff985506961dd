/** Says what a cluster runs, and what `up` could move it to. It asks the planner, so the two cannot disagree. */
import { isDeepStrictEqual } from "node:util";
import { describeError, KeelsonError } from "../../basics/errors.ts";
import { compareVersions } from "../../basics/versions.ts";
import { kindOf } from "../../engines/index.ts";
import { wantedOf } from "../../model/state/components.ts";
import type { ComponentRecord } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import { summarizeUpgrade } from "../../model/status/upgrade.ts";
import type { SourceChoice } from "../../releases/components.ts";
import { supportOf } from "../../releases/end-of-life.ts";
import { findRelease, hasLeftTable, nextMinor, oldestMinor } from "../../releases/minors.ts";
import type { ClusterVersions, UpgradeOption } from "../../releases/offer.ts";
import { describeSteps, stepInWords } from "../../releases/wording.ts";
import type { Dependencies } from "../dependencies.ts";

/** These are the versions worth writing in the file: the table's patch of this minor, and the next minor. */
function newerVersions(version: string, { source }: SourceChoice): string[] {
  const patch = findRelease(version)?.[source]?.kubernetes;
  const minor = hasLeftTable(version) ? oldestMinor : nextMinor(version);
  return [...(patch && compareVersions(patch, version) > 0 ? [patch] : []), ...(findRelease(minor) ? [minor] : [])];
}

function optionFor(
  version: string | null,
  record: ComponentRecord,
  revise: (version: string | undefined) => ComponentRecord,
): UpgradeOption[] {
  try {
    const { running, ahead } = revise(version ?? undefined);
    const isNews = ahead.length > 0 && !isDeepStrictEqual(ahead, record.ahead);
    return isNews ? [{ version, steps: describeSteps(running, ahead).map(stepInWords) }] : [];
  } catch (error) {
    if (!(error instanceof KeelsonError)) throw error;
    return [{ version, steps: [], obstacle: describeError(error) }];
  }
}

export async function versionsOf(
  { artifacts, clock }: Pick<Dependencies, "artifacts" | "clock">,
  state: State,
): Promise<ClusterVersions> {
  const { name, spec, components: record } = state.cluster;
  const { versioning } = kindOf(spec);
  if (!versioning || !record) {
    throw new KeelsonError(
      "refused",
      `Keelson does not supply the programs of ${name}, so it does not choose their versions`,
      "Upgrade them with the tools that installed them.",
    );
  }
  const upgrade = summarizeUpgrade(state.cluster);
  const source = await artifacts.source();
  const revise = (version: string | undefined): ComponentRecord =>
    versioning.revise(state, record, { ...spec, version }, source);
  const release = findRelease(record.running.kubernetes);
  const versions = [null, ...newerVersions(wantedOf(record).kubernetes, source)];
  return {
    name,
    source,
    components: record.running,
    endOfLife: release?.endOfLife ?? null,
    support: release ? supportOf(release, clock.now()) : "ended",
    upgrade: upgrade && { message: upgrade.message, remaining: upgrade.remaining },
    options: versions.flatMap((version) => optionFor(version, record, revise)),
  };
}
