/** Decides between upstream's downloads and packages. */
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import type { Source, SourceChoice } from "../../releases/components.ts";
import type { Clock } from "../../system/clock.ts";
import { writeAtomically } from "../../system/files.ts";
import { readNote } from "../cache-note.ts";

export interface Circumstances {
  readonly cache: string;
  /** This is the source that KEELSON_SOURCE names. */
  readonly source?: Source;
  readonly mirror?: string;
  /** This is the name of the site that `probe` asks. */
  readonly site: string;
  readonly clock: Pick<Clock, "now">;
  /** Returns the minor of a release that the cache and the user's directory hold all of between them. */
  heldRelease(source: Source): string | undefined;
  /** Returns what is in the way of upstream's downloads, if anything is. */
  probe(): Promise<string | undefined>;
  packagesAnswer(): Promise<boolean>;
}

/** A network that drops packets makes a probe take seconds, so for this long a full cache is spared another. */
const findingLifetime = 3_600_000;
const findingSchema = z.object({ obstacle: z.string(), at: z.number() });

const restart = "A controller that is running sees such a change after `keelson controller stop`.";

const upstream = (reason: string): SourceChoice => ({ source: "upstream", reason, hint: "" });

function recentObstacle(path: string, now: number): string | undefined {
  const finding = readNote(path, findingSchema);
  return finding && finding.at <= now && now - finding.at < findingLifetime ? finding.obstacle : undefined;
}

/** With `afresh`, no earlier finding counts. */
export async function chooseSource(circumstances: Circumstances, afresh = false): Promise<SourceChoice> {
  const { cache, source, mirror, site, clock, heldRelease, probe, packagesAnswer } = circumstances;
  if (source === "upstream") return upstream("KEELSON_SOURCE is upstream");
  if (source)
    return {
      source,
      reason: "KEELSON_SOURCE is packages",
      hint: `Set KEELSON_SOURCE=upstream for newer releases. ${restart}`,
    };
  if (mirror) return upstream("KEELSON_MIRROR is set");
  const held = heldRelease("upstream");
  if (held) return upstream(`all of upstream's Kubernetes ${held} is here already`);

  const packages = (obstacle: string): SourceChoice => ({
    source: "packages",
    reason: `${site} could not be reached (${obstacle})`,
    hint: `Once it can be, run \`keelson fetch\` on the cluster file. Or set HTTPS_PROXY or KEELSON_MIRROR. ${restart}`,
  });
  const path = join(cache, "upstream-unreachable.json");
  const holdsPackages = heldRelease("packages") !== undefined;
  const remembered = holdsPackages && !afresh && recentObstacle(path, clock.now());
  if (remembered) return packages(remembered);

  let obstacle = await probe();
  if (obstacle && !holdsPackages) {
    // A network that is down reaches nothing, and that must not be taken for one that reaches only packages.
    if (!(await packagesAnswer())) return upstream(`neither ${site} nor Debian's archive could be reached`);
    obstacle = await probe();
  }
  if (!obstacle) {
    await rm(path, { force: true }).catch(() => undefined);
    return upstream(`${site} answers`);
  }
  // A cache that cannot be written costs only another probe.
  await writeAtomically(path, JSON.stringify({ obstacle, at: clock.now() }), 0o644).catch(() => undefined);
  return packages(obstacle);
}
