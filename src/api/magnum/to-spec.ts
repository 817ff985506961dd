/** Turns a template and a request for a cluster into an ordinary spec. It does no I/O. */

import { suggestion } from "../../basics/suggest.ts";
import { checkWithEngine } from "../../engines/index.ts";
import { type EngineName, engineNames, engineTraits } from "../../engines/traits.ts";
import type { Data } from "../../model/state/entities.ts";
import { settingNames } from "../../spec/cloud-settings.ts";
import { parseSpec } from "../../spec/cluster-file.ts";
import type { Spec } from "../../spec/spec.ts";
import type { ClusterFields, TemplateFields } from "./bodies.ts";
import { invalid } from "./call.ts";

export const defaultGroups = { master: "default-master", worker: "default-worker" } as const;
/** These labels are not settings of the cloud. */
const ownLabels = ["kube_tag", "ssh_user"];

export function refuseUnknown(labels: Data, known: readonly string[]): void {
  const unknown = Object.keys(labels).filter((key) => !known.includes(key));
  if (unknown.length > 0)
    throw invalid(`Keelson cannot honour the label ${unknown.join(", ")}. ${suggestion(unknown[0] ?? "", known)}`);
}

/** A request's labels replace the template's, unless it asks to merge them. As in Magnum, an empty set is none given. */
export function labelsOf(parent: Data, { labels, merge_labels }: Pick<ClusterFields, "labels" | "merge_labels">): Data {
  if (labels === null || Object.keys(labels).length === 0) return parent;
  return merge_labels ? { ...parent, ...labels } : labels;
}

/** Magnum's tags may end in the name of an image's packager, as `v1.34.3-rancher1`. */
export const versionIn = (labels: Data): string | undefined => labels.kube_tag?.replace(/-[a-z]+\d*$/, "");

export const sizeOf = (gibibytes: number | null): string | undefined =>
  gibibytes === null ? undefined : `${gibibytes}Gi`;

/** The engine that a template asks for. It refuses a template with fields that the engine cannot honour. */
function engineFor({ coe, network_driver, tls_disabled, insecure_registry }: TemplateFields): EngineName {
  const engine = engineNames.find((name) => engineTraits(name).magnum.coe === coe);
  if (!engine) throw invalid(`Keelson does not run ${coe}.`);
  const { takesNetworkDriver, refusals } = engineTraits(engine).magnum;
  if (network_driver && !takesNetworkDriver(network_driver))
    throw invalid(`The network_driver ${network_driver} is not for ${coe}.`);
  if (tls_disabled && refusals.tlsDisabled) throw invalid(refusals.tlsDisabled);
  if (insecure_registry && refusals.insecureRegistry) throw invalid(refusals.insecureRegistry);
  return engine;
}

export function specOf(template: TemplateFields, cluster: ClusterFields & { name: string }): Spec {
  const engine = engineFor(template);
  const labels = labelsOf(template.labels, cluster);
  refuseUnknown(labels, [...settingNames("cluster").filter((name) => name !== "volume_driver"), ...ownLabels]);
  const { kube_tag: _, ssh_user: user, ...settings } = labels;
  const flavor = cluster.flavor_id ?? template.flavor_id;
  if (!flavor) throw invalid("flavor_id is missing, in the template and in the cluster.");
  const fixedNetwork = cluster.fixed_network ?? template.fixed_network;
  const group = {
    image: template.image_id,
    volumeSize: sizeOf(cluster.docker_volume_size ?? template.docker_volume_size),
  };
  const config = template.insecure_registry
    ? { "docker-extra-args": `insecure-registry=${template.insecure_registry}` }
    : {};
  const { http_proxy: http, https_proxy: https, no_proxy: noProxy } = template;
  const file = {
    name: cluster.name,
    engine,
    version: versionIn(labels),
    provider: {
      type: "openstack",
      externalNetwork: template.external_network_id,
      fixedNetwork,
      fixedSubnet: cluster.fixed_subnet ?? (cluster.fixed_network ? null : template.fixed_subnet),
      floatingIps: cluster.floating_ip_enabled ?? template.floating_ip_enabled,
      loadBalancer: cluster.master_lb_enabled ?? template.master_lb_enabled,
      keypair: cluster.keypair ?? template.keypair_id,
      ssh: { user },
      // The client always sends a name server, and in Magnum too it is only for a new network.
      settings: {
        dns_nameserver: fixedNetwork ? null : template.dns_nameserver,
        create_timeout: cluster.create_timeout ? `${cluster.create_timeout}` : null,
        ...settings,
      },
    },
    nodeGroups: {
      [defaultGroups.master]: {
        ...group,
        role: "master",
        count: cluster.master_count,
        flavor: cluster.master_flavor_id ?? template.master_flavor_id ?? flavor,
        config: { ...config, ...(template.tls_disabled && { tls: "false" }) },
      },
      [defaultGroups.worker]: { ...group, role: "worker", count: cluster.node_count, flavor, config },
    },
    network: { proxy: http || https ? { http, https, noProxy } : null },
  };
  return parseSpec(JSON.parse(JSON.stringify(file, (_, value: unknown) => value ?? undefined)), checkWithEngine);
}
