/** Commands about the user's own applications. */
import { resolve as resolvePath } from "node:path";
import { formatDuration } from "../../../basics/duration.ts";
import { KeelsonError } from "../../../basics/errors.ts";
import { quote } from "../../../basics/suggest.ts";
import { toYaml } from "../../../basics/yaml/to-yaml.ts";
import { type ChangeOptions, commit, finish } from "../../confirm-plan.ts";
import { connectFor, type Link } from "../../connect.ts";
import { loadBundle } from "../../input/bundle.ts";
import { uploadCharm, uploadCharms } from "../../input/pack-charm.ts";
import { type Formatted, note, print, printable } from "../../output/output.ts";

interface DeployOptions extends ChangeOptions {
  readonly to?: string;
  readonly scale?: number;
  readonly config?: readonly string[];
}

interface Deployment {
  readonly applications: Readonly<Record<string, Record<string, unknown>>>;
  readonly relations: readonly string[][];
  readonly charms: Readonly<Record<string, string>>;
}

const applicationsIn = (names: readonly string[]): string[] => names.map((name) => name.split(/[:/]/)[0] ?? "");

function keyValues(items: readonly string[]): Record<string, string> {
  const bad = items.find((item) => item.indexOf("=") < 1);
  if (bad !== undefined) throw new KeelsonError("invalid", `${quote(bad)} is not key=value`);
  return Object.fromEntries(items.map((item) => [item.slice(0, item.indexOf("=")), item.slice(item.indexOf("=") + 1)]));
}

async function ofBundle(link: Link, cluster: string, file: string): Promise<Deployment> {
  const { spec } = await link.client.call("Clusters.Export", { cluster });
  const { applications, relations, ignored } = await loadBundle(file, Object.keys(spec.nodeGroups));
  if (ignored.length > 0) note(printable(`! these fields of the bundle have no effect: ${ignored.join(", ")}`));
  return { applications, relations, charms: await uploadCharms(link, applications) };
}

async function ofCharm(
  link: Link,
  path: string,
  name: string | undefined,
  options: DeployOptions,
): Promise<Deployment> {
  const entry = {
    charm: resolvePath(path),
    to: options.to,
    scale: options.scale,
    options: keyValues(options.config ?? []),
  };
  const { blob, meta } = await uploadCharm(link, entry.charm);
  const application = name ?? meta.name;
  return { applications: { [application]: entry }, relations: [], charms: { [application]: blob.sha256 } };
}

async function add(link: Link, cluster: string, deployment: Deployment, options: ChangeOptions): Promise<void> {
  const plan = await commit(options, (terms) =>
    link.client.call("Applications.Deploy", { cluster, ...deployment, ...terms }),
  );
  const about = applicationsIn([...Object.keys(deployment.applications), ...deployment.relations.flat()]);
  await finish(link, { ...options, about }, plan);
}

export async function deploy(
  cluster: string,
  charm: string,
  name: string | undefined,
  options: DeployOptions,
): Promise<void> {
  if (/^(ch|cs):/.test(charm))
    throw new KeelsonError("invalid", "Keelson does not use Charmhub", "Give a directory or a .charm file.");
  const isBundle = /\.ya?ml$/.test(charm);
  if (isBundle && (name ?? options.to ?? options.scale ?? options.config) !== undefined)
    throw new KeelsonError("invalid", "a bundle says its own names, places and options");
  const link = await connectFor(cluster);
  await add(
    link,
    cluster,
    await (isBundle ? ofBundle(link, cluster, charm) : ofCharm(link, charm, name, options)),
    options,
  );
}

export async function integrate(cluster: string, first: string, second: string, options: ChangeOptions): Promise<void> {
  await add(
    await connectFor(cluster),
    cluster,
    { applications: {}, relations: [[first, second]], charms: {} },
    options,
  );
}

export async function removeRelation(
  cluster: string,
  first: string,
  second: string,
  options: ChangeOptions,
): Promise<void> {
  const link = await connectFor(cluster);
  const plan = await commit(options, (terms) =>
    link.client.call("Applications.RemoveRelation", { cluster, first, second, ...terms }),
  );
  await finish(link, { ...options, about: applicationsIn([first, second]) }, plan);
}

export async function removeApplication(
  cluster: string,
  application: string,
  options: ChangeOptions & { force?: boolean },
): Promise<void> {
  const link = await connectFor(cluster);
  const removal = { cluster, application, force: options.force };
  const plan = await commit(options, (terms) => link.client.call("Applications.Remove", { ...removal, ...terms }));
  await finish(link, { ...options, about: [application] }, plan);
}

export async function resolve(
  cluster: string,
  unit: string,
  options: ChangeOptions & { retry: boolean },
): Promise<void> {
  const link = await connectFor(cluster);
  const plan = await commit(options, (terms) =>
    link.client.call("Applications.Resolve", { cluster, unit, retry: options.retry, ...terms }),
  );
  await finish(link, { ...options, about: [unit] }, plan);
}

export async function run(
  cluster: string,
  unit: string,
  action: string,
  items: readonly string[],
  options: Formatted & { timeout: number },
): Promise<number> {
  const params = keyValues(items);
  const { client } = await connectFor(cluster);
  const timer = setTimeout(() => client.close(), Math.min(options.timeout, 2 ** 31 - 1));
  const startedAt = Date.now();
  const result = await client
    .call("Applications.Run", { cluster, unit, action, params })
    .finally(() => clearTimeout(timer))
    .catch((error: unknown) => {
      if (Date.now() - startedAt < options.timeout - 5) throw error;
      const hint = "If it had started, it goes on. If not, it never will.";
      throw new KeelsonError("timeout", `${action} had not ended after ${formatDuration(options.timeout)}`, hint);
    });
  for (const line of result.log) note(printable(line));
  if (result.status === "failed") note(printable(`${action} failed on ${result.unit}: ${result.message}`));
  await print(options, result, () => printable(toYaml(result.results)));
  return result.status === "failed" ? 1 : 0;
}
