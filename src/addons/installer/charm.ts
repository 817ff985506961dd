/** The installer's leader does all its work, and a new leader finds all that it needs in the cluster. */
import type { APIResourceList } from "kubernetes-types/meta/v1.js";
import { dnsPodsOf } from "../../charms/kubernetes/node/dns-pods.ts";
import { type Access, Kubernetes, KubernetesError, pathOf } from "../../clients/kubernetes/client.ts";
import { localApiServer } from "../../clients/kubernetes/kubeconfig.ts";
import type { AnyObject } from "../../clients/kubernetes/objects.ts";
import { installerName, manifestsName } from "../../model/state/installations.ts";
import { active, type Context, defineCharm, option, type Status, terminated, waiting } from "../../sdk/index.ts";
import { unpack } from "../../system/packed.ts";
import { ChartMemory, Charts } from "./charts.ts";
import { healthOf } from "./health.ts";
import { type Applied, applyManifests, standingOfManifests } from "./manifests.ts";
import { type InstallerSettings, namespaceObject } from "./settings.ts";
import { statusOf, titleOf, withoutValues } from "./standing.ts";

const options = {
  "helm-version": option.string("The Helm version. It is empty in a cluster that has never had a chart."),
  "installer-settings": option.string("The charts and manifests, as JSON."),
  "gateway-api": option.boolean("An add-on brings the definitions of the Gateway API."),
  "external-network": option.boolean("The user brings the pod network, perhaps with one of the charts."),
};
type InstallerContext = Context<typeof options, Record<never, never>>;

interface Wanted {
  readonly text: string;
  readonly settings: InstallerSettings;
  readonly objects: readonly AnyObject[];
  /** These two say how the cluster has fared with these very settings. */
  hasBeenWell?: boolean;
  waitingSince?: number;
}

/** The settings may be megabytes, so they are unpacked only when they change. */
function wantedBy({ config, memory }: InstallerContext): Wanted {
  const text = config["installer-settings"];
  const known = memory.get("wanted") as Wanted | undefined;
  if (known?.text === text) return known;
  const settings: InstallerSettings = JSON.parse(text);
  const wanted = { text, settings, objects: settings.manifests ? unpack<AnyObject[]>(settings.manifests) : [] };
  memory.set("wanted", wanted);
  return wanted;
}

function chartMemoryOf({ memory }: InstallerContext): ChartMemory {
  if (!memory.has("charts")) memory.set("charts", new ChartMemory());
  return memory.get("charts") as ChartMemory;
}

/** The manifests may go into a chart's namespace. One that they hold themselves is left to them, so that it is theirs to prune. */
async function makeNamespaces(api: Kubernetes, { settings, objects }: Wanted): Promise<void> {
  const held = objects.filter(({ kind }) => kind === "Namespace").map(({ metadata }) => metadata.name);
  for (const name of new Set(settings.releases.map(({ namespace }) => namespace))) {
    const namespace = namespaceObject(name);
    if (!held.includes(name) && !(await api.get(pathOf(namespace)))) await api.create("/api/v1/namespaces", namespace);
  }
}

/** A chart may look for these kinds as it is rendered, and leave its routes out for good if they have yet to come. */
async function lacksGatewayApi({ config }: InstallerContext, api: Kubernetes): Promise<boolean> {
  if (!config["gateway-api"]) return false;
  const served = await api.get<APIResourceList>("/apis/gateway.networking.k8s.io/v1");
  return !["Gateway", "HTTPRoute"].every((kind) => served?.resources.some((each) => each.kind === kind));
}

/** Returns what Helm must wait for. Its timeout would otherwise run while the cluster itself is still coming up. */
async function obstacleToCharts(
  { config }: InstallerContext,
  api: Kubernetes,
  { objects }: Wanted,
  applied: Applied,
): Promise<string | undefined> {
  if (config["external-network"]) return;
  if (!(await dnsPodsOf(api)).isAnyReady) return "the cluster's DNS";
  const hasWebhooks = objects.some(({ kind }) => kind.endsWith("WebhookConfiguration"));
  if (hasWebhooks && !applied.error && (await healthOf(api, objects)).wait) return "the manifests' webhooks";
}

async function lead(context: InstallerContext, access: Access): Promise<Status> {
  const { config, host, log } = context;
  const api = new Kubernetes(host, access);
  const wanted = wantedBy(context);
  const { settings, objects } = wanted;
  const memory = chartMemoryOf(context);
  const helm = config["helm-version"] && `helm@${config["helm-version"]}`;
  const charts = helm ? await Charts.read({ context, api, access, settings, memory, helm }) : undefined;

  await makeNamespaces(api, wanted);
  // A namespace would take a release's record with it, and a definition its objects, before Helm had removed them.
  const erase = charts?.departed.length ? [] : (settings.erase[manifestsName] ?? []);
  const applied = await applyManifests(context, access, objects, erase);
  const awaited = (await lacksGatewayApi(context, api)) ? "the Gateway API's definitions" : undefined;
  const ofCharts = (await charts?.keep(awaited ?? (await obstacleToCharts(context, api, wanted, applied)))) ?? [];
  const isMoreDue = Boolean(awaited ?? charts?.areDue);
  const ofManifests = await standingOfManifests(context, api, objects, applied, isMoreDue);

  const hasManifests = objects.length > 0 || applied.kept.length > 0 || applied.error;
  const standings = [...ofCharts, ...(hasManifests ? [ofManifests] : [])].map((standing) =>
    withoutValues(standing, settings.hidden),
  );
  context.describes(standings.map(({ hint: _, detail: __, isQueued: ___, ...installation }) => installation));
  for (const standing of standings.filter(({ health }) => health === "modified"))
    log.warn(`${titleOf(standing)}: ${standing.message}. \`keelson up\` puts the chart back.`);
  const { hasBeenWell, waitingSince = host.now() } = wanted;
  const isHelmRunning = memory.run !== undefined;
  const status = statusOf(standings, { isHelmRunning, isChanging: !hasBeenWell, waited: host.now() - waitingSince });
  wanted.hasBeenWell ||= status.kind === "active";
  wanted.waitingSince = status.kind === "active" ? undefined : waitingSince;
  return status;
}

/** The next leader finds the release pending, and takes it up. */
function stopHelm(context: InstallerContext): void {
  chartMemoryOf(context).run?.abort();
  context.memory.clear();
}

export const installerCharm = defineCharm({
  name: installerName,
  options,
  endpoints: {},

  async reconcile(context) {
    if (!context.unit.leader) {
      stopHelm(context);
      context.describes([]);
      return active();
    }
    const { ca, identity } = await context.host.certificate("admin");
    try {
      return await lead(context, { server: localApiServer, ca, identity });
    } catch (error) {
      if (!(error instanceof KubernetesError) || !error.canHeal) throw error;
      return waiting("the API server", { detail: [error.message], retryIn: 1000, healthy: true });
    }
  },

  async remove(context) {
    stopHelm(context);
    return terminated();
  },
});
