import { Artifacts, settingsFromEnvironment } from "../../../artifacts/artifacts.ts";
import { hostArchitecture } from "../../../artifacts/catalog.ts";
import { Charmhub } from "../../../artifacts/charmhub/charmhub.ts";
import { fetchCharms } from "../../../artifacts/charmhub/fetch-charms.ts";
import { sideBySide, type Task } from "../../../artifacts/side-by-side.ts";
import { kindOf } from "../../../engines/index.ts";
import { addonSources } from "../../../engines/programs.ts";
import { type CharmOrigin, describeOrigin } from "../../../model/charm-meta/charm-origin.ts";
import type { Architecture, Blob } from "../../../model/state/entities.ts";
import { createProviders } from "../../../providers/index.ts";
import { refuseUnfit } from "../../../providers/preflight.ts";
import { providerNamed } from "../../../providers/provider.ts";
import type { Components, SourceChoice } from "../../../releases/components.ts";
import { etcdPrograms, firstEtcd } from "../../../releases/etcd-facts.ts";
import { librariesOf } from "../../../releases/library-facts.ts";
import { newestMinorFrom } from "../../../releases/minors.ts";
import { stepsBetween } from "../../../releases/steps.ts";
import { cacheDirectory, homeAt } from "../../../system/home.ts";
import { readPackedSpec } from "../../contents/packed-spec.ts";
import { bundleDirectory } from "../../installation.ts";
import { type Formatted, print, printable } from "../../output/output.ts";
import { Progress } from "../../output/progress.ts";

/** The cluster to be upgraded may be on another network, so this is for one that has the oldest etcd. */
function etcdOnTheWayTo(wanted: Components): string[] {
  const steps = stepsBetween({ ...wanted, etcd: firstEtcd }, wanted);
  return steps.flatMap(({ etcd }) => etcdPrograms(etcd).map((name) => `${name}@${etcd}`));
}

function packagesNotice({ reason, hint }: SourceChoice, components: Components): string {
  return [
    `The programs are from packages, because ${reason}.`,
    `That gives Kubernetes ${components.kubernetes}, where upstream has ${newestMinorFrom("upstream")}, and older versions of all else.`,
    `Machines need glibc ${librariesOf(components).glibc} or later. ${hint}`,
  ].join("\n");
}

export async function fetch(
  file: string,
  options: Formatted & { arch?: Architecture[]; upgrade?: boolean },
): Promise<void> {
  const wanted = await readPackedSpec(file);
  const kind = kindOf(wanted);
  const settings = settingsFromEnvironment(bundleDirectory);
  const artifacts = new Artifacts(settings, addonSources);
  const source = kind.versioning && (await artifacts.source({ afresh: true }));
  const running = source && kind.versioning.withAddons(wanted, kind.versioning.forNew(wanted.version, source), source);
  const spec = { ...wanted, version: running?.kubernetes };
  const ids = new Set(kind.expand(spec, running && { running, ahead: [] }).artifacts);
  if (running && options.upgrade) for (const id of etcdOnTheWayTo(running)) ids.add(id);
  const provider = providerNamed(createProviders(homeAt(), cacheDirectory()), spec.provider.type);
  refuseUnfit((await provider.check()).filter(({ check }) => check === "root" || check === "programs"));

  const progress = new Progress();
  const display = { signal: new AbortController().signal, report: (activity: string) => progress.report(activity) };
  const listed: (Blob & { id: string; architecture: Architecture; path: string })[] = [];
  const fetchPrograms: Task = async (fetchProgress) => {
    for (const architecture of options.arch ?? [hostArchitecture()]) {
      for (const [id, blob] of await artifacts.fetchThoroughly([...ids], architecture, fetchProgress))
        listed.push({ id, architecture, ...blob, path: artifacts.blobs.pathOf(blob.sha256) });
    }
  };
  const charms: CharmOrigin[] = [];
  const fetchFromCharmhub: Task = async (fetchProgress) => {
    for (const architecture of options.arch ?? [hostArchitecture()])
      charms.push(...(await fetchCharms(new Charmhub(settings), spec, architecture, fetchProgress)));
  };
  await sideBySide(display, [
    fetchPrograms,
    fetchFromCharmhub,
    (fetchProgress) => provider.fetch(fetchProgress),
  ]).finally(() => progress.stop());
  await provider.preload?.(spec, running, (id) =>
    listed.find((each) => each.id === id && each.architecture === hostArchitecture()),
  );
  const lines = [`${cacheDirectory()} has all that ${spec.name} needs.`];
  lines.push(...charms.map((origin) => printable(`It has ${describeOrigin(origin)}.`)));
  if (running && source.source === "packages") lines.push(printable(packagesNotice(source, running)));
  await print(options, { cache: cacheDirectory(), source, components: running, artifacts: listed, charms }, () =>
    lines.join("\n"),
  );
}
