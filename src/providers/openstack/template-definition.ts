/** Maps a cluster to Heat's parameters and environment files, and a stack's outputs back, as Magnum does. It does no I/O. */
import { KeelsonError } from "../../basics/errors.ts";
import { engineTraits } from "../../engines/traits.ts";
import type { Spec } from "../../spec/spec.ts";

type Labels = Readonly<Record<string, string | undefined>>;

export interface TemplateGroup {
  readonly name: string;
  readonly role: "master" | "worker";
  readonly count: number;
  readonly flavor?: string;
  readonly image?: string;
  /** In GiB. */
  readonly volumeSize?: number;
  readonly labels: Labels;
}

export interface TemplateCluster {
  readonly uuid: string;
  readonly engine: Spec["engine"];
  readonly apiPort: number;
  readonly externalNetwork?: string;
  readonly tlsDisabled?: boolean;
  readonly fixedNetwork?: string;
  readonly fixedSubnet?: string;
  readonly floatingIps: boolean;
  readonly loadBalancer: boolean;
  readonly keypair?: string;
  readonly dnsNameserver?: string;
  readonly httpProxy?: string;
  readonly httpsProxy?: string;
  readonly noProxy?: string;
  readonly volumeDriver?: string;
  readonly storageDriver?: string;
  readonly labels: Labels;
  /** The groups that are mapped when none is selected: the workers, then the masters. */
  readonly groups: readonly TemplateGroup[];
}

export interface TemplateCloud {
  readonly controllerUrl: string;
  readonly authUrl: string;
  readonly hasOctavia: boolean;
  readonly publicKey?: string;
  readonly affinityPolicy: string;
  readonly defaultVolumeType: string;
  readonly verifyCa: boolean;
  readonly ca: string;
}

export type Parameters = Readonly<Record<string, string | number | boolean | null>>;

/** Magnum's names for the outputs that list addresses. Each also has a form that ends in `_private`. */
export const addressOutputs = {
  swarm: { primary: "swarm_primary_master", secondaries: "swarm_secondary_masters", workers: "swarm_nodes" },
  kubernetes: { primary: "kube_primary_master", secondaries: "kube_secondary_masters", workers: "kube_minions" },
} as const;

function required<T>(name: string, value: T | undefined): T {
  if (value === undefined)
    throw new KeelsonError("invalid", `the Heat parameter ${name} is required, and has no value`);
  return value;
}

const volumeSizeOf = (groups: readonly TemplateGroup[]): number | undefined =>
  groups.findLast(({ volumeSize }) => volumeSize !== undefined)?.volumeSize;

/** With `selected` groups, the labels are the first one's and not the cluster's. */
export function parametersOf(
  cluster: TemplateCluster,
  cloud: TemplateCloud,
  selected?: readonly TemplateGroup[],
): Parameters {
  if (selected?.length === 0) throw new KeelsonError("invalid", "a stack needs at least one node group");
  const groups = selected ?? cluster.groups;
  const labels = selected?.[0]?.labels ?? cluster.labels;
  const master = groups.findLast(({ role }) => role === "master");
  const worker = groups.findLast(({ role }) => role === "worker");
  const parameters = {
    external_network: required("external_network", cluster.externalNetwork),
    tls_disabled: required("tls_disabled", cluster.tlsDisabled),
    cluster_uuid: cluster.uuid,
    fixed_network: cluster.fixedNetwork,
    fixed_subnet: cluster.fixedSubnet,
    dns_nameserver: cluster.dnsNameserver,
    http_proxy: cluster.httpProxy,
    https_proxy: cluster.httpsProxy,
    no_proxy: cluster.noProxy,
    volume_driver: cluster.volumeDriver,
    docker_storage_driver: cluster.storageDriver,
    ssh_key_name: cluster.keypair,
    ssh_public_key: cloud.publicKey,
    number_of_masters: master?.count,
    master_flavor: master?.flavor,
    master_image: master?.image,
    number_of_nodes: worker?.count,
    node_flavor: worker?.flavor,
    node_image: worker?.image,
    docker_volume_size: volumeSizeOf(groups),
    docker_volume_type: cluster.labels.docker_volume_type ?? cloud.defaultVolumeType,
    // A null takes the template's default.
    rexray_preempt: labels.rexray_preempt ?? null,
    availability_zone: labels.availability_zone ?? null,
    nodes_affinity_policy: cloud.affinityPolicy,
    magnum_url: cloud.controllerUrl,
    auth_url: cloud.authUrl.replace(/\/+$/, ""),
    verify_ca: cloud.verifyCa,
    openstack_ca: cloud.ca,
  };
  return Object.fromEntries(
    Object.entries(parameters).flatMap(([name, value]) => (value === undefined ? [] : [[name, value]])),
  );
}

/** Each stack takes one file of every row. */
export const environmentChoices = [
  ["with_private_network.yaml", "no_private_network.yaml"],
  ["with_volume.yaml", "no_volume.yaml"],
  ["with_master_lb_octavia.yaml", "with_master_lb.yaml", "no_master_lb.yaml"],
  ["enable_floating_ip.yaml", "disable_floating_ip.yaml"],
  ["enable_lb_floating_ip.yaml", "disable_lb_floating_ip.yaml"],
] as const;

export type EnvironmentFile = (typeof environmentChoices)[number][number];

/** A balancer gets a floating IP as the servers do, unless `asked`, which is its own setting, says otherwise. */
export const balancerFloats = (floatingIps: boolean, asked: string | undefined): boolean =>
  asked === undefined ? floatingIps : /^(true|t|yes|y|on|1)$/i.test(asked);

export function environmentFilesOf(
  cluster: TemplateCluster,
  cloud: TemplateCloud,
  selected?: readonly TemplateGroup[],
): EnvironmentFile[] {
  const { fixedNetwork, floatingIps, loadBalancer, labels } = cluster;
  const floats = balancerFloats(floatingIps, labels.master_lb_floating_ip_enabled);
  const balancer = cloud.hasOctavia ? "with_master_lb_octavia.yaml" : "with_master_lb.yaml";
  return [
    fixedNetwork ? "no_private_network.yaml" : "with_private_network.yaml",
    volumeSizeOf(selected ?? cluster.groups) === undefined ? "no_volume.yaml" : "with_volume.yaml",
    loadBalancer ? balancer : "no_master_lb.yaml",
    floatingIps ? "enable_floating_ip.yaml" : "disable_floating_ip.yaml",
    loadBalancer && floats ? "enable_lb_floating_ip.yaml" : "disable_lb_floating_ip.yaml",
  ];
}

export interface StackReport {
  readonly outputs?: readonly { readonly output_key: string; readonly output_value?: unknown }[];
  readonly parameters?: Readonly<Record<string, unknown>>;
}

/** What a stack says of itself. It never edits the spec. */
export interface Observation {
  readonly apiAddress?: string;
  readonly groups: Readonly<
    Record<string, { readonly addresses: readonly string[]; readonly count: number } | undefined>
  >;
}

export const outputOf = ({ outputs }: StackReport, key: string): unknown =>
  outputs?.find(({ output_key }) => output_key === key)?.output_value ?? undefined;

/** An output that is missing or null leaves the old value. */
export function observe(
  cluster: TemplateCluster,
  stack: StackReport,
  old: Observation,
  selected?: readonly TemplateGroup[],
): Observation {
  const scheme = engineTraits(cluster.engine).clientScheme;
  const { primary, secondaries, workers } = addressOutputs[cluster.engine];
  const api = outputOf(stack, "api_address");
  const groups = { ...old.groups };
  for (const { name, role, count } of selected ?? cluster.groups) {
    const keys = role === "master" ? [primary, secondaries] : [workers];
    const lists = keys.map((key) => outputOf(stack, cluster.floatingIps ? key : `${key}_private`));
    // A server that failed has a null in its place.
    const addresses = lists
      .flat()
      .filter((address) => typeof address === "string" && address !== "")
      .map(String);
    const counted = String(stack.parameters?.[role === "master" ? "number_of_masters" : "number_of_nodes"]);
    groups[name] = {
      addresses: lists[0] === undefined ? (groups[name]?.addresses ?? []) : addresses,
      count: /^\d+$/.test(counted) ? Number(counted) : (groups[name]?.count ?? count),
    };
  }
  const host = typeof api === "string" && api.includes(":") ? `[${api}]` : api;
  return {
    apiAddress: typeof host === "string" && host ? `${scheme}://${host}:${cluster.apiPort}` : old.apiAddress,
    groups,
  };
}
