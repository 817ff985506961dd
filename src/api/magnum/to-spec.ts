/** Turns a template and a request for a cluster into an ordinary spec. It does no I/O. */

import { checkWithEngine } from "../../engines/index.ts";
import { type EngineName, engineNames, engineTraits } from "../../engines/traits.ts";
import { parseSpec } from "../../spec/cluster-file.ts";
import type { Spec } from "../../spec/spec.ts";
import type { ClusterFields, TemplateFields } from "./bodies.ts";
import { invalid } from "./call.ts";
import { clusterWishes, inTermsOfLabels, labelsOf } from "./labels.ts";

export const defaultGroups = { master: "default-master", worker: "default-worker" } as const;
export const usualExternalNetwork = "public";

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

/**
 * This is all that a caller can put into a spec. None of it names a file, a provider, a cloud or a URL that the
 * controller would use.
 */
export function specOf(template: TemplateFields, cluster: ClusterFields & { name: string }, isTenants: boolean): Spec {
  const engine = engineFor(template);
  const wishes = clusterWishes(labelsOf(template.labels, cluster));
  const flavor = cluster.flavor_id ?? template.flavor_id;
  if (!flavor) throw invalid("flavor_id is missing, in the template and in the cluster.");
  const fixedNetwork = cluster.fixed_network ?? template.fixed_network;
  const group = {
    image: template.image_id,
    autoRepair: wishes.auto_healing_enabled,
    volumeSize: sizeOf(cluster.docker_volume_size ?? template.docker_volume_size),
  };
  const config = template.insecure_registry
    ? { "docker-extra-args": `insecure-registry=${template.insecure_registry}` }
    : {};
  const { http_proxy: http, https_proxy: https, no_proxy: noProxy } = template;
  const file = {
    name: cluster.name,
    engine,
    version: wishes.kube_tag,
    provider: {
      type: "openstack",
      externalNetwork: template.external_network_id ?? usualExternalNetwork,
      fixedNetwork,
      fixedSubnet: cluster.fixed_subnet ?? (cluster.fixed_network ? null : template.fixed_subnet),
      floatingIps: cluster.floating_ip_enabled ?? template.floating_ip_enabled,
      loadBalancer: cluster.master_lb_enabled ?? template.master_lb_enabled,
      keypair: cluster.keypair ?? template.keypair_id,
      // A tenant chooses their servers' addresses, so the keys and jump hosts of the controller's own user are kept out.
      ssh: { user: wishes.ssh_user, configFile: isTenants ? "/dev/null" : null },
      // The client always sends a name server, and in Magnum too it is only for a new network.
      settings: {
        dns_nameserver: fixedNetwork ? null : template.dns_nameserver,
        create_timeout: cluster.create_timeout ? `${cluster.create_timeout}` : null,
        ...wishes.settings,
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
    network: {
      podCidr: wishes.flannel_network_cidr,
      serviceCidr: wishes.service_cluster_ip_range,
      dnsDomain: wishes.dns_cluster_domain,
      proxy: http || https ? { http, https, noProxy } : null,
    },
    addons: { metrics: wishes.metrics_server_enabled || null, ingress: wishes.ingress_controller ? true : null },
  };
  try {
    return parseSpec(JSON.parse(JSON.stringify(file, (_, value: unknown) => value ?? undefined)), checkWithEngine);
  } catch (error) {
    throw inTermsOfLabels(error);
  }
}
