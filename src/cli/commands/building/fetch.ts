import { Artifacts, settingsFromEnvironment } from "../../../artifacts/artifacts.ts";
import { hostArchitecture } from "../../../artifacts/catalog.ts";
import type { Progress as FetchProgress } from "../../../artifacts/download.ts";
import { kindOf } from "../../../engines/index.ts";
import { addonPrograms } from "../../../engines/programs.ts";
import type { Architecture, Blob } from "../../../model/state/entities.ts";
import { createProviders } from "../../../providers/index.ts";
import { refuseUnfit } from "../../../providers/preflight.ts";
import { providerNamed } from "../../../providers/provider.ts";
import { allDone } from "../../../system/concurrency.ts";
import { cacheDirectory, homeAt } from "../../../system/home.ts";
import { readSpec } from "../../input/cluster-file.ts";
import { bundleDirectory } from "../../installation.ts";
import { type Formatted, print } from "../../output/output.ts";
import { Progress } from "../../output/progress.ts";

export async function fetch(file: string, options: Formatted & { arch?: Architecture[] }): Promise<void> {
  const wanted = await readSpec(file);
  const kind = kindOf(wanted);
  const artifacts = new Artifacts(settingsFromEnvironment(bundleDirectory), addonPrograms);
  const running = kind.versioning?.forNew(wanted.version, await artifacts.source());
  const spec = { ...wanted, version: running?.kubernetes };
  const provider = providerNamed(createProviders(homeAt(), cacheDirectory()), spec.provider.type);
  refuseUnfit((await provider.check()).filter(({ check }) => check === "root" || check === "programs"));

  const progress = new Progress();
  const activities = new Map<string, string>();
  const failed = new AbortController();
  let cause: unknown;
  const track = async <T>(task: string, work: (progress: FetchProgress) => Promise<T>): Promise<T> => {
    const report = (activity: string): void =>
      progress.report([...activities.set(task, activity).values()].filter(Boolean).join("; "));
    try {
      return await work({ signal: failed.signal, report });
    } catch (error) {
      // The other task is stopped, and it is this error that the user needs.
      cause ??= error;
      failed.abort();
      throw cause;
    } finally {
      report("");
    }
  };
  const listed: (Blob & { id: string; architecture: Architecture; path: string })[] = [];
  await allDone([
    track("programs", async (fetchProgress) => {
      for (const architecture of options.arch ?? [hostArchitecture()]) {
        for (const [id, blob] of await artifacts.fetchThoroughly(
          kind.expand(spec, running && { running, ahead: [] }).artifacts,
          architecture,
          fetchProgress,
        ))
          listed.push({ id, architecture, ...blob, path: artifacts.blobs.pathOf(blob.sha256) });
      }
    }),
    track("machines", (fetchProgress) => provider.fetch(fetchProgress)),
  ]).finally(() => progress.stop());
  await provider.preload?.(spec, running, (id) =>
    listed.find((each) => each.id === id && each.architecture === hostArchitecture()),
  );
  await print(
    options,
    { cache: cacheDirectory(), artifacts: listed },
    () => `${cacheDirectory()} has all that ${spec.name} needs.`,
  );
}
