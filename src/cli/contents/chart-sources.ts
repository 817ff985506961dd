/** Gets a chart's archive, from a folder, a repository or a registry, with the `helm` program on this machine. */
import { mkdir, mkdtemp, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { rootCertificates } from "node:tls";
import { KeelsonError } from "../../basics/errors.ts";
import { reasonIn } from "../../basics/helm-output.ts";
import { contentLimits, type PackedChart } from "../../spec/contents.ts";
import { type Chart, isLocal } from "../../spec/settings/charts.ts";
import type { Spec } from "../../spec/spec.ts";
import { sha256 } from "../../system/digest.ts";
import { temporaryFor } from "../../system/files.ts";
import { cacheDirectory } from "../../system/home.ts";
import { run } from "../../system/processes/run.ts";
import { packedChart } from "./chart-archive.ts";

export interface ChartSurroundings {
  readonly registries: Spec["registries"];
  /** Turns a path in the cluster file into an absolute one. */
  whole(path: string): string;
  /** Returns the program's path, and fetches it if need be. */
  helm(): Promise<string>;
}

type Helm = (...words: string[]) => Promise<void>;

async function readArchive(path: string, source: string): Promise<Buffer> {
  const most = contentLimits.packed;
  if ((await stat(path)).size > most)
    throw new KeelsonError(
      "invalid",
      `${source} is over ${most / 2 ** 20} MiB when packed`,
      "See what .helmignore could leave out.",
    );
  return readFile(path);
}

/** Helm has a home of its own here, so the user's repositories, logins and plug-ins play no part. */
async function archiveBy(
  { helm }: ChartSurroundings,
  source: string,
  make: (helm: Helm, home: string, destination: string) => Promise<void>,
): Promise<Buffer> {
  const program = await helm();
  const home = await mkdtemp(join(tmpdir(), "keelson-chart-"));
  const output = join(home, "output");
  const env = {
    ...Object.fromEntries(
      ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "DOCKER_CONFIG"].map((name) => [name, home]),
    ),
    HELM_REGISTRY_CONFIG: join(home, "registries.json"),
    HELM_REPOSITORY_CONFIG: join(home, "repositories.yaml"),
  };
  const call: Helm = async (...words) => {
    const { code, stdout, stderr } = await run([program, ...words], { cwd: home, env, mayFail: true });
    // `helm repo update` gives the cause only in its output.
    const cause = /^\.\.\.Unable to get an update.*\n\s*(.*)/m.exec(stdout)?.[1] ?? reasonIn(stderr, code);
    if (code !== 0) throw new KeelsonError("invalid", `${source}: ${cause.replace(/\s+/g, " ").replace(/\.$/, "")}`);
  };
  try {
    await mkdir(output);
    await make(call, home, `--destination=${output}`);
    const [name = ""] = await readdir(output);
    return await readArchive(join(output, name), source);
  } finally {
    await rm(home, { recursive: true, force: true });
  }
}

/** A login is given to Helm in a file, since any user can see a program's arguments. */
function download(
  surroundings: ChartSurroundings,
  { chart, repository, version }: Chart,
  source: string,
): Promise<Buffer> {
  const url = new URL(source);
  const { ca, username, password } = (url.protocol !== "http:" && surroundings.registries?.[url.host]) || {};
  return archiveBy(surroundings, source, async (helm, home, destination) => {
    const caFile = ca && join(home, "ca.pem");
    if (caFile) await writeFile(caFile, [...rootCertificates, ca].join("\n"));
    const flags = [destination, ...(version ? [`--version=${version}`] : [])];
    const entry = { name: "repository", url: repository ?? url.origin, username, password, caFile };
    if (url.protocol === "oci:") {
      const auths = username ? { [url.host]: { auth: Buffer.from(`${username}:${password}`).toString("base64") } } : {};
      await writeFile(join(home, "registries.json"), JSON.stringify({ auths }));
    } else if (repository) {
      await writeFile(join(home, "repositories.yaml"), JSON.stringify({ repositories: [entry] }));
      await helm("repo", "update");
      return helm("pull", `${entry.name}/${chart}`, ...flags);
    }
    return helm("pull", source, ...flags, ...(caFile ? [`--ca-file=${caFile}`] : []));
  });
}

/** An exact version is kept in the cache, so it is downloaded once, and `fetch` carries it across an air gap. */
async function remoteChart(surroundings: ChartSurroundings, chart: Chart): Promise<PackedChart> {
  const source = chart.repository ? `${chart.repository.replace(/\/+$/, "")}/${chart.chart}` : chart.chart;
  const version = chart.version ?? /:([^/]*)$/.exec(source)?.[1] ?? "";
  const isExact = /^v?\d+\.\d+\.\d+([-+_][\w.+-]+)?$/.test(version) || /@sha256:|\.tgz$/.test(source);
  const path = join(cacheDirectory(), "charts", `${sha256(JSON.stringify([source, version]))}.tgz`);
  const cached =
    isExact &&
    (await readFile(path)
      .then((bytes) => packedChart(bytes, source))
      .catch(() => undefined));
  if (cached) return cached;
  const archive = await download(surroundings, chart, source);
  const packed = await packedChart(archive, source);
  if (isExact) {
    const temporary = temporaryFor(path);
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    await writeFile(temporary, archive);
    await rename(temporary, path);
  }
  return packed;
}

export async function obtainChart(surroundings: ChartSurroundings, chart: Chart): Promise<PackedChart> {
  if (!isLocal(chart)) return remoteChart(surroundings, chart);
  const source = chart.chart;
  const path = surroundings.whole(source);
  const archive = (await stat(path)).isDirectory()
    ? await archiveBy(surroundings, source, (helm, _, destination) => helm("package", path, destination))
    : await readArchive(path, source);
  return packedChart(archive, source);
}
