/** Commands about the user's own applications. */

import { resolve as resolvePath } from "node:path";
import { formatDuration } from "../../../basics/duration.ts";
import { KeelsonError } from "../../../basics/errors.ts";
import { quote } from "../../../basics/suggest.ts";
import { toYaml } from "../../../basics/yaml/to-yaml.ts";
import type { Site } from "../../../model/charm-meta/bundle-placement.ts";
import { defaultGroupOf } from "../../../model/plan/user-applications.ts";
import { isRevision } from "../../../spec/settings/charm-inputs.ts";
import { charmProblem, spellCharm, storeNameOf, strayStoreField } from "../../../spec/settings/charmhub.ts";
import { type ChangeOptions, commit, finish } from "../../confirm-plan.ts";
import { connectFor, type Link } from "../../connect.ts";
import { bundleAt, loadBundle } from "../../input/bundle.ts";
import { uploadCharm, uploadCharms } from "../../input/pack-charm.ts";
import { type ResourceDigests, uploadResource, uploadResources } from "../../input/resources.ts";
import { notingCharmhub } from "../../output/charmhub-wait.ts";
import { type Formatted, note, print, printable } from "../../output/output.ts";

interface DeployOptions extends ChangeOptions {
  readonly channel?: string;
  readonly revision?: number;
  readonly base?: string;
  readonly to?: string;
  readonly scale?: number;
  readonly config?: readonly string[];
  readonly resource?: readonly string[];
  readonly storage?: readonly string[];
  readonly overlay?: readonly string[];
}

interface Deployment {
  readonly applications: Readonly<Record<string, Record<string, unknown>>>;
  readonly relations: readonly string[][];
  readonly charms: Readonly<Record<string, string>>;
  readonly resources?: ResourceDigests;
}

const applicationsIn = (names: readonly string[]): string[] => names.map((name) => name.split(/[:/]/)[0] ?? "");

function keyValues(items: readonly string[]): Record<string, string> {
  const bad = items.find((item) => item.indexOf("=") < 1);
  if (bad !== undefined) throw new KeelsonError("invalid", `${quote(bad)} is not key=value`);
  return Object.fromEntries(items.map((item) => [item.slice(0, item.indexOf("=")), item.slice(item.indexOf("=") + 1)]));
}

async function siteOf({ client }: Link, cluster: string): Promise<Site> {
  const { spec } = await client.call("Clusters.Export", { cluster });
  const { status } = await client.call("Clusters.Status", { cluster });
  const staying = status?.machines.filter(({ state }) => state !== "removing") ?? [];
  const machinesOf = (group: string): string[] =>
    staying.flatMap(({ name, nodeGroup }) => (nodeGroup === group ? name : []));
  const groups = new Map(Object.keys(spec.nodeGroups).map((group) => [group, machinesOf(group)]));
  return { groups, defaultGroup: groups.size > 0 ? defaultGroupOf(spec) : "" };
}

async function ofBundle(link: Link, cluster: string, file: string, { overlay }: DeployOptions): Promise<Deployment> {
  const { applications, relations, ignored, notes } = await loadBundle(file, await siteOf(link, cluster), overlay);
  if (ignored.length > 0) note(printable(`! these fields of the bundle have no effect: ${ignored.join(", ")}`));
  for (const line of notes) note(printable(`! ${line}`));
  const charms = await uploadCharms(link, applications);
  return { applications, relations, charms, resources: await uploadResources(link, applications) };
}

function resourcesIn(items: readonly string[]): Record<string, string> {
  const sources = Object.entries(keyValues(items));
  return Object.fromEntries(sources.map(([name, source]) => [name, isRevision(source) ? source : resolvePath(source)]));
}

async function ofCharm(
  link: Link,
  charm: string,
  name: string | undefined,
  options: DeployOptions,
): Promise<Deployment> {
  const choice = { charm, channel: options.channel, revision: options.revision, base: options.base };
  const entry = {
    ...choice,
    charm: spellCharm(choice, resolvePath),
    to: options.to,
    scale: options.scale,
    options: keyValues(options.config ?? []),
    resources: resourcesIn(options.resource ?? []),
    storage: keyValues(options.storage ?? []),
  };
  const storeName = storeNameOf(choice);
  const uploaded = storeName === undefined ? await uploadCharm(link, entry.charm) : undefined;
  const application = name ?? uploaded?.meta.name ?? storeName ?? "";
  const applications = { [application]: entry };
  const charms = uploaded ? { [application]: uploaded.blob.sha256 } : {};
  return { applications, relations: [], charms, resources: await uploadResources(link, applications) };
}

async function add(link: Link, cluster: string, deployment: Deployment, options: ChangeOptions): Promise<void> {
  const plan = await commit(options, (terms) =>
    notingCharmhub(
      deployment.applications,
      link.client.call("Applications.Deploy", { cluster, ...deployment, ...terms }),
    ),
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
  const problem = charmProblem(charm);
  if (problem) throw new KeelsonError("invalid", `the charm: ${problem}`);
  const stray = strayStoreField({ ...options, charm });
  if (stray)
    throw new KeelsonError(
      "invalid",
      `--${stray} is for a charm on Charmhub, such as ch:postgresql, and ${charm} is a path`,
    );
  const bundle = storeNameOf({ ...options, charm }) === undefined ? bundleAt(charm) : undefined;
  if (
    bundle &&
    (name ?? options.to ?? options.scale ?? options.config ?? options.resource ?? options.storage) !== undefined
  )
    throw new KeelsonError("invalid", "a bundle says its own names, places and options", "Change them with --overlay.");
  if (!bundle && options.overlay)
    throw new KeelsonError("invalid", `--overlay is for a bundle, and ${charm} is not one`);
  const link = await connectFor(cluster);
  await add(
    link,
    cluster,
    await (bundle ? ofBundle(link, cluster, bundle, options) : ofCharm(link, charm, name, options)),
    options,
  );
}

export async function attachResource(
  cluster: string,
  application: string,
  item: string,
  options: ChangeOptions,
): Promise<void> {
  const [, resource, path] = /^([^=]+)=(.+)$/s.exec(item) ?? [];
  if (!resource || !path) throw new KeelsonError("invalid", `${quote(item)} is not resource=path`);
  const link = await connectFor(cluster);
  const source = resolvePath(path);
  const { sha256 } = await uploadResource(link, source);
  const plan = await commit(options, (terms) =>
    link.client.call("Applications.AttachResource", { cluster, application, resource, source, sha256, ...terms }),
  );
  await finish(link, { ...options, about: [application] }, plan);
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

export async function removeStorage(cluster: string, store: string, options: ChangeOptions): Promise<void> {
  const link = await connectFor(cluster);
  const { status } = await link.client.call("Clusters.Status", { cluster });
  const about = applicationsIn(status?.stores?.flatMap(({ id, unit }) => (id === store ? unit : [])) ?? []);
  const plan = await commit(options, (terms) =>
    link.client.call("Applications.RemoveStore", { cluster, store, ...terms }),
  );
  await finish(link, { ...options, about }, plan);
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
