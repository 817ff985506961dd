/** `doctor` and `fetch`, which work on this machine and its cache with no controller. */

import { Artifacts, settingsFromEnvironment } from "../../artifacts/artifacts.ts";
import { hostArchitecture } from "../../artifacts/catalog.ts";
import type { Progress as FetchProgress } from "../../artifacts/download.ts";
import { plural } from "../../basics/names.ts";
import { engineOf } from "../../engines/index.ts";
import type { Architecture, Blob } from "../../model/state/entities.ts";
import { createProviders } from "../../providers/index.ts";
import { cloudLoginFor } from "../../providers/openstack/clouds-file.ts";
import { isFatal, refuseUnfit } from "../../providers/preflight.ts";
import { allDone } from "../../system/concurrency.ts";
import { cacheDirectory, homeAt } from "../../system/home.ts";
import { shellWord } from "../../system/shell.ts";
import { readSpec } from "../input/cluster-file.ts";
import { bundleDirectory } from "../installation.ts";
import { type Formatted, print } from "../output/output.ts";
import { Progress } from "../output/progress.ts";

const marks = { ok: ["green", "✔"], warning: ["yellow", "!"], error: ["red", "✘"], invalid: ["red", "✘"] } as const;

const verdicts = {
  local: "This machine can run local clusters.",
  ssh: "Every host is fit.",
  openstack: "The cloud is ready for it.",
  existing: "The cluster can run operators.",
};

export async function doctor(file: string | undefined, options: Formatted): Promise<number> {
  const spec = file === undefined ? undefined : await readSpec(file);
  const settings = settingsFromEnvironment(bundleDirectory);
  const source = settings.mirror
    ? "KEELSON_MIRROR"
    : settings.micromamba
      ? "conda-forge, through micromamba"
      : "their projects' release downloads";
  const checks = [
    ...(await createProviders(homeAt(), settings.cache)[spec?.provider.type ?? "local"].check(
      spec && { spec, cloud: cloudLoginFor(spec) },
    )),
    ...new Artifacts(settings).blobs.damaged().map((path) => ({
      check: "cache",
      result: "error" as const,
      message: `${path} is damaged`,
      hint: `Run \`keelson fetch ${file ? shellWord(file) : "FILE"}\`, which fetches it again if the cluster needs it.`,
    })),
    {
      check: "downloads",
      result: "ok",
      message: `programs that ${settings.cache} lacks will come from ${source}`,
      hint: "",
    } as const,
  ];
  const allWell = verdicts[spec?.provider.type ?? "local"];
  const problems = checks.filter(isFatal);
  await print(options, { ok: problems.length === 0, checks }, (paint) =>
    [
      ...checks.map(
        ({ result, message, hint }) =>
          `${paint(marks[result][0], marks[result][1])} ${message}${hint ? `. ${hint}` : ""}`,
      ),
      problems.length === 0 ? allWell : `${plural(problems.length, "problem")} to mend.`,
    ].join("\n"),
  );
  return problems.length === 0 ? 0 : problems.some(({ result }) => result === "invalid") ? 2 : 1;
}

export async function fetch(file: string, options: Formatted & { arch?: Architecture[] }): Promise<void> {
  const wanted = await readSpec(file);
  const engine = engineOf(wanted);
  const spec = { ...wanted, version: engine.resolveVersion(wanted.version) };
  const artifacts = new Artifacts(settingsFromEnvironment(bundleDirectory));
  const provider = createProviders(homeAt(), cacheDirectory())[spec.provider.type];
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
    track("programs", async (effort) => {
      for (const architecture of options.arch ?? [hostArchitecture()]) {
        for (const [id, blob] of await artifacts.fetchThoroughly(engine.expand(spec).artifacts, architecture, effort))
          listed.push({ id, architecture, ...blob, path: artifacts.blobs.pathOf(blob.sha256) });
      }
    }),
    track("machines", (effort) => provider.fetch(effort)),
  ]).finally(() => progress.stop());
  await provider.preload?.(spec, (id) =>
    listed.find((each) => each.id === id && each.architecture === hostArchitecture()),
  );
  await print(
    options,
    { cache: cacheDirectory(), artifacts: listed },
    () => `${cacheDirectory()} has all that ${spec.name} needs.`,
  );
}
