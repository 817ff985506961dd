/** Works out all that Heat is asked for, for each kind of stack. It does no I/O. */
import { withoutPasswords } from "../../basics/endpoints.ts";
import { requireEngine, servesWithoutTls } from "../../engines/index.ts";
import { allowedRangesOf, defaultSubnet, itemsOf } from "../../spec/cloud-settings.ts";
import { providerOf } from "../../spec/provider.ts";
import type { Spec } from "../../spec/spec.ts";
import { sha256 } from "../../system/digest.ts";
import type { ClusterRef } from "../provider.ts";
import type { ServerShape } from "../provider-traits.ts";
import type { StackRequest } from "./heat.ts";
import type { Shared } from "./provider-state.ts";
import { digestOf, originTags, sharedTag, tagOf } from "./stacks/names.ts";
import { policyOf } from "./stacks/placement.ts";
import {
  type EnvironmentFile,
  environmentFilesOf,
  parametersOf,
  type TemplateCloud,
  type TemplateCluster,
  type TemplateGroup,
} from "./template-definition.ts";
import { clusterTemplate } from "./templates/cluster.ts";
import type { Template } from "./templates/hot.ts";
import { machineTemplate } from "./templates/machine.ts";
import { filesFor } from "./templates/nested.ts";
import { serverGroupTemplate } from "./templates/server-group.ts";

/** The login that cloud-init is asked to make, unless the file names the image's own. */
export const ownUser = "keelson";

export type CloudFacts = Omit<TemplateCloud, "affinityPolicy" | "defaultVolumeType">;

export interface Blueprint extends StackRequest {
  readonly template: Template;
  readonly environment_files: readonly EnvironmentFile[];
}

export interface WantedMachine {
  readonly name: string;
  readonly group: string;
  readonly shape: ServerShape;
  readonly createdAt?: number;
}

/** Where a machine's server goes. */
export interface Site {
  readonly shared: Shared;
  readonly serverGroup?: { readonly number: number; readonly id: string };
  /** An empty one is Cinder's default. */
  readonly volumeZone: string;
  /** Only a network's owner may say anything of a port's security, so it is turned on only where the network has it off. */
  readonly lacksPortSecurity: boolean;
}

export const timeoutMinutesOf = (spec: Spec): number =>
  Number(providerOf(spec, "openstack").settings.create_timeout ?? 60);

export const revisionOf = (request: object): string => sha256(JSON.stringify(request)).slice(0, 16);

/** The name is short enough for a host name, with room for the domain that a cloud may add. */
function serverName(cluster: string, machine: string): string {
  const name = `${cluster}-${machine}`;
  return name.length <= 48 ? name : `${name.slice(0, 39)}-${sha256(name).slice(0, 8)}`;
}

/** The cluster, as the template definition takes it. Its own stack holds no group. */
export function templateClusterOf({ uuid, spec }: ClusterRef): TemplateCluster {
  const { settings, ...provider } = providerOf(spec, "openstack");
  const { http, https, noProxy } = spec.network.proxy ?? {};
  return {
    ...provider,
    uuid,
    engine: spec.engine,
    apiPort: requireEngine(spec).clientAccess(spec, "").port,
    labels: settings,
    tlsDisabled: servesWithoutTls(spec),
    dnsNameserver: settings.dns_nameserver && itemsOf(settings.dns_nameserver).join(),
    volumeDriver: settings.volume_driver,
    storageDriver: settings.docker_storage_driver ?? "overlay2",
    // Anyone in the project can read a stack's parameters. The agents get the real thing from the controller.
    httpProxy: http && withoutPasswords(http),
    httpsProxy: https && withoutPasswords(https),
    noProxy: noProxy?.join(),
    groups: [],
  };
}

/** A machine, as a group of one with the shape that it was given. Its own group may have left the spec. */
export function templateGroupOf(spec: Spec, { group: name, shape }: WantedMachine): TemplateGroup {
  const group = spec.nodeGroups[name];
  const labels = { ...providerOf(spec, "openstack").settings, ...group?.settings, availability_zone: shape.zone };
  return { ...shape, name, role: group?.role === "control-plane" ? "master" : "worker", count: 1, labels };
}

/** The cluster's own groups come first, and then those that the file adds. */
export function securityGroupsOf(spec: Spec, shared: Shared, isMaster: boolean): string[] {
  const own = [shared.security_group, ...(isMaster ? [shared.master_security_group] : [])];
  return [...own, ...itemsOf(providerOf(spec, "openstack").settings.security_groups)];
}

function termsOf({ uuid, spec }: ClusterRef, ...tags: string[]): Pick<StackRequest, "timeout_mins" | "tags"> {
  return { timeout_mins: timeoutMinutesOf(spec), tags: ["keelson", tagOf(uuid), ...tags].join() };
}

function mapped(spec: Spec, cluster: TemplateCluster, facts: CloudFacts, selected?: TemplateGroup[]) {
  const cloud = { ...facts, affinityPolicy: policyOf(spec), defaultVolumeType: "" };
  const environment = environmentFilesOf(cluster, cloud, selected);
  return {
    files: filesFor(environment, Boolean(cluster.labels.octavia_provider)),
    environment_files: environment,
    parameters: { ...parametersOf(cluster, cloud, selected), api_port: cluster.apiPort },
  };
}

export function clusterBlueprint(cluster: ClusterRef, cloud: CloudFacts): Blueprint {
  const { settings } = providerOf(cluster.spec, "openstack");
  const { parameters: magnums, ...files } = mapped(cluster.spec, templateClusterOf(cluster), cloud);
  const parameters = {
    ...magnums,
    fixed_subnet_cidr: settings.fixed_subnet_cidr ?? defaultSubnet,
    allowed_cidrs: allowedRangesOf(settings),
    octavia_provider: settings.octavia_provider ?? "",
    octavia_lb_algorithm: settings.octavia_lb_algorithm ?? "",
  };
  const body = { template: clusterTemplate, ...files, parameters };
  return { ...body, ...termsOf(cluster, sharedTag), parameters: { ...parameters, revision: revisionOf(body) } };
}

export function serverGroupBlueprint(cluster: ClusterRef): StackRequest {
  const parameters = { nodes_affinity_policy: policyOf(cluster.spec) };
  return { template: serverGroupTemplate, parameters, ...termsOf(cluster) };
}

export function machineBlueprint(
  cluster: ClusterRef,
  cloud: CloudFacts,
  machine: WantedMachine,
  site: Site,
): Blueprint {
  const { spec } = cluster;
  const { shape, createdAt } = machine;
  const { shared, serverGroup } = site;
  const group = templateGroupOf(spec, machine);
  const whole = templateClusterOf(cluster);
  const joined = {
    ...whole,
    fixedNetwork: shared.network,
    fixedSubnet: shared.subnet ?? "",
    labels: { ...whole.labels, docker_volume_type: shape.volumeType },
  };
  const { parameters: magnums, ...files } = mapped(spec, joined, cloud, [group]);
  const parameters = {
    ...magnums,
    machine: machine.name,
    server_name: serverName(spec.name, machine.name),
    security_groups: securityGroupsOf(spec, shared, group.role === "master"),
    server_group: serverGroup?.id ?? "",
    boot_volume_size: shape.bootVolumeSize ?? 0,
    boot_volume_type: shape.bootVolumeType ?? "",
    volume_availability_zone: site.volumeZone,
    enable_port_security: site.lacksPortSecurity,
    pool: shared.pool ?? "",
  };
  const newUser = providerOf(spec, "openstack").ssh.user ? undefined : ownUser;
  return {
    template: machineTemplate({ engine: spec.engine, role: group.role, newUser }, parameters),
    ...files,
    parameters,
    ...termsOf(cluster, ...originTags({ createdAt, shape: digestOf(shape), serverGroup: serverGroup?.number })),
  };
}
