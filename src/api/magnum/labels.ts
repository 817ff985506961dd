/** What Magnum's labels ask of Keelson. Each is honoured, or taken with a value that asks for nothing, or refused by name. */
import * as z from "zod";
import { KeelsonError } from "../../basics/errors.ts";
import { closest, quote } from "../../basics/suggest.ts";
import type { Data } from "../../model/state/entities.ts";
import { settingNames } from "../../spec/cloud-settings.ts";
import { integer } from "../../spec/fields.ts";
import { HttpError, invalid, parseBody } from "./call.ts";

const yes = /^(t|true|on|y|yes|1)$/i;
const no = /^(f|false|off|n|no|0)$/i;

const truth = z
  .string()
  .refine((value) => yes.test(value) || no.test(value), "is not true or false.")
  .transform((value) => yes.test(value));

function only(allowed: RegExp, reason: string): z.ZodString {
  const error = ({ input }: { input?: unknown }): string => `Keelson cannot honour ${quote(String(input))}: ${reason}.`;
  return z.string().regex(allowed, { error });
}

const uninstalled = (what: string): z.ZodString => only(no, `it does not install ${what}`);
const anyone = only(/^0\.0\.0\.0\/0$/, "use allowed_cidrs, which guards SSH too and so must include the controller");

/** These bear on a node group, which may have its own. */
const ofGroup = {
  auto_healing_enabled: truth,
  min_node_count: integer(0, 5000),
  max_node_count: integer(0, 5000),
};

const ofCluster = {
  ...ofGroup,
  // Magnum's tags may end in the name of an image's packager, as `v1.34.3-rancher1`.
  kube_tag: z.string().transform((tag) => tag.replace(/-[a-z]+\d*$/, "")),
  ssh_user: z.string(),
  metrics_server_enabled: truth,
  ingress_controller: only(/^traefik$/i, "its ingress controller is traefik"),
  flannel_network_cidr: z.string(),
  service_cluster_ip_range: z.string(),
  dns_cluster_domain: z.string(),

  api_master_lb_allowed_cidrs: anyone,
  master_lb_allowed_cidrs: anyone,
  cert_manager_api: only(yes, "approved CertificateSigningRequests are always signed"),
  container_runtime: only(/^containerd$/i, "it runs containerd"),
  etcd_volume_size: only(/^0$/, "etcd has no volume of its own"),
  flannel_backend: only(/^vxlan$/i, "its overlay is VXLAN"),
  octavia_lb_healthcheck: only(yes, "the balancer always checks its members"),
  auto_scaling_enabled: uninstalled("the cluster autoscaler"),
  cinder_csi_enabled: uninstalled("Cinder's volume plug-in"),
  cloud_provider_enabled: uninstalled("OpenStack's cloud provider"),
  influx_grafana_dashboard_enabled: uninstalled("InfluxDB and Grafana"),
  keystone_auth_enabled: uninstalled("Keystone's webhook"),
  kube_dashboard_enabled: uninstalled("Kubernetes' dashboard"),
  manila_csi_enabled: uninstalled("Manila's volume plug-in"),
  monitoring_enabled: uninstalled("Prometheus"),
  npd_enabled: uninstalled("the node problem detector"),
  prometheus_adapter_enabled: uninstalled("Prometheus"),
  prometheus_monitoring: uninstalled("Prometheus"),
  tiller_enabled: uninstalled("Tiller"),
};

/** The label that each of these fields of a spec comes from. */
const labelBehind: Readonly<Record<string, keyof typeof ofCluster>> = {
  version: "kube_tag",
  "provider.ssh.user": "ssh_user",
  "addons.metrics": "metrics_server_enabled",
  "addons.ingress": "ingress_controller",
  "network.podCidr": "flannel_network_cidr",
  "network.serviceCidr": "service_cluster_ip_range",
  "network.dnsDomain": "dns_cluster_domain",
};

/** `settings` are the labels that go to the provider as they are. */
type Wishes<Shape extends z.ZodRawShape> = Partial<z.output<z.ZodObject<Shape>>> & { readonly settings: Data };

/** A form sends an empty label for a field that was left blank. */
function read<Shape extends z.ZodRawShape>(labels: Data, shape: Shape, settings: readonly string[]): Wishes<Shape> {
  const known = [...Object.keys(shape), ...settings];
  const unknown = Object.keys(labels).filter((key) => !known.includes(key));
  if (unknown.length > 0) {
    const likely = closest(unknown[0] ?? "", known);
    const names = unknown.slice(0, 20).map(quote).join(", ");
    throw invalid(`Keelson cannot honour the label ${names}.${likely ? ` Did you mean "${likely}"?` : ""}`);
  }
  const given = Object.entries(labels).filter(([, value]) => value !== "");
  const own = parseBody(z.object(shape).partial(), Object.fromEntries(given)) as Omit<Wishes<Shape>, "settings">;
  return { ...own, settings: Object.fromEntries(given.filter(([key]) => settings.includes(key))) } as Wishes<Shape>;
}

export function clusterWishes(labels: Data): Wishes<typeof ofCluster> {
  const settings = settingNames("cluster").filter((name) => name !== "volume_driver");
  return read(labels, ofCluster, settings);
}

/** A label that only repeats the cluster's asks for nothing. */
export function groupWishes(labels: Data, inherited: Data): Wishes<typeof ofGroup> {
  const own = Object.entries(labels).filter(([key, value]) => inherited[key] !== value);
  return read(Object.fromEntries(own), ofGroup, settingNames("group"));
}

/** A request's labels replace its parent's, unless it asks to merge them. As in Magnum, an empty set is none given. */
export function labelsOf(
  parent: Data,
  { labels, merge_labels }: { labels: Data | null; merge_labels: boolean | null },
): Data {
  if (labels === null || Object.keys(labels).length === 0) return parent;
  return merge_labels ? { ...parent, ...labels } : labels;
}

/** The caller has never seen the spec, so a refusal of one of its fields names the label that the field came from. */
export function inTermsOfLabels(error: unknown): unknown {
  if (!(error instanceof KeelsonError && error.code === "invalid") || error instanceof HttpError) return error;
  const message = error.message.replace(/^[\w.-]+(?=: )/gm, (field) => {
    return (
      /\.settings\.(\w+)$/.exec(field)?.[1] ?? (Object.hasOwn(labelBehind, field) ? `${labelBehind[field]}` : field)
    );
  });
  return new KeelsonError("invalid", message, error.hint);
}
