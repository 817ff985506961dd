/** Works out all that Heat is asked for, for one of a cluster's stacks. It does no I/O. */
import * as z from "zod";
import { withoutPasswords } from "../../basics/endpoints.ts";
import { requireEngine, servesWithoutTls } from "../../engines/index.ts";
import { defaultSubnet, itemsOf } from "../../spec/cloud-settings.ts";
import { providerOf } from "../../spec/provider.ts";
import { controlGroupOf } from "../../spec/rules.ts";
import { sha256 } from "../../system/digest.ts";
import type { ClusterRef } from "../provider.ts";
import { shapeOf } from "../traits.ts";
import type { StackRequest } from "./heat.ts";
import type { Server } from "./held-servers.ts";
import {
  environmentFilesOf,
  parametersOf,
  type TemplateCloud,
  type TemplateCluster,
  type TemplateGroup,
} from "./template-definition.ts";
import { filesFor } from "./templates/nested.ts";
import { type StackServer, stackTemplate } from "./templates/stack.ts";

/** The login that cloud-init is asked to make, unless the file names the image's own. */
export const ownUser = "keelson";

/** What a further group's stack takes from the cluster's own. */
export const sharedSchema = z.object({
  network: z.string(),
  subnet: z.string().nullable(),
  security_group: z.string(),
  balancer: z.array(z.string().nullable()),
});

export interface StackInputs extends ClusterRef {
  /** The worker group that shares the cluster's own stack. */
  readonly firstGroup: string;
  readonly machines: readonly Server[];
  readonly cloud: Omit<TemplateCloud, "affinityPolicy" | "defaultVolumeType">;
  /** This is given when the stack is a further group's, and not the cluster's own. */
  readonly further?: { readonly group: string; readonly shared: z.output<typeof sharedSchema> };
}

export interface Blueprint {
  readonly request: StackRequest;
  readonly revision: string;
  readonly cluster: TemplateCluster;
  readonly selected?: readonly TemplateGroup[];
}

export const tagOf = (uuid: string): string => `keelson-${uuid}`;

export function stackNameOf({ uuid, spec }: ClusterRef, group = ""): string {
  return ["keelson", spec.name, uuid.slice(0, 8), group].filter(Boolean).join("-");
}

/** The name is short enough for a host name, with room for the domain that a cloud may add. */
function serverName(cluster: string, machine: string): string {
  const name = `${cluster}-${machine}`;
  return name.length <= 48 ? name : `${name.slice(0, 39)}-${sha256(name).slice(0, 8)}`;
}

/** A group that has left the spec keeps its place for as long as it has machines. */
function groupOf({ spec, machines }: StackInputs, name: string): TemplateGroup[] {
  const group = spec.nodeGroups[name];
  const own = machines.filter((machine) => machine.group === name);
  const shape = group ? shapeOf(spec, group) : own[0]?.shape;
  if (!shape) return [];
  const volumeSize = shape.volumeSize ?? own.find((machine) => machine.shape?.volumeSize)?.shape?.volumeSize;
  const labels = { ...providerOf(spec, "openstack").settings, ...group?.settings };
  return [
    {
      ...shape,
      name,
      role: group?.role === "control-plane" ? "master" : "worker",
      count: own.length,
      volumeSize,
      labels,
    },
  ];
}

function clusterOf(inputs: StackInputs): TemplateCluster {
  const { uuid, spec, further } = inputs;
  const { settings, ...provider } = providerOf(spec, "openstack");
  const { http, https, noProxy } = spec.network.proxy ?? {};
  return {
    ...provider,
    uuid,
    engine: spec.engine,
    apiPort: requireEngine(spec).clientAccess(spec, "").port,
    labels: settings,
    ...(further && {
      fixedNetwork: further.shared.network,
      fixedSubnet: further.shared.subnet ?? "",
      loadBalancer: false,
    }),
    tlsDisabled: servesWithoutTls(spec),
    dnsNameserver: settings.dns_nameserver && itemsOf(settings.dns_nameserver).join(),
    volumeDriver: settings.volume_driver,
    storageDriver: settings.docker_storage_driver ?? "overlay2",
    // Anyone in the project can read a stack's parameters. The agents get the real thing from the controller.
    httpProxy: http && withoutPasswords(http),
    httpsProxy: https && withoutPasswords(https),
    noProxy: noProxy?.join(),
    groups: [inputs.firstGroup, controlGroupOf(spec)].flatMap((name) => groupOf(inputs, name)),
  };
}

export function blueprintOf(inputs: StackInputs): Blueprint {
  const { uuid, spec, further } = inputs;
  const { settings, ssh, fixedNetwork, loadBalancer } = providerOf(spec, "openstack");
  const cluster = clusterOf(inputs);
  const selected = further && groupOf(inputs, further.group);
  const cloud = {
    ...inputs.cloud,
    affinityPolicy: settings.nodes_affinity_policy ?? "soft-anti-affinity",
    defaultVolumeType: "",
  };
  const mapped = parametersOf(cluster, cloud, selected);
  const environment = environmentFilesOf(cluster, cloud, selected);
  const servers = (selected ?? cluster.groups).flatMap(({ name: group, role }) =>
    inputs.machines.flatMap(({ name, group: its, shape, createdAt }): StackServer[] =>
      its === group && shape ? [{ machine: name, name: serverName(spec.name, name), role, shape, createdAt }] : [],
    ),
  );
  const subnet = settings.fixed_subnet_cidr ?? defaultSubnet;
  const template = stackTemplate({
    engine: spec.engine,
    ports: {
      api: cluster.apiPort,
      control: requireEngine(spec).hostRequirements(spec, "control-plane").ports,
      worker: requireEngine(spec).hostRequirements(spec, "worker").ports,
    },
    isMain: !further,
    servers,
    parameters: mapped,
    newUser: ssh.user ? undefined : ownUser,
    balancerRanges: loadBalancer && (!fixedNetwork || settings.fixed_subnet_cidr) ? [subnet] : [],
  });
  const parameters = {
    ...mapped,
    fixed_subnet_cidr: subnet,
    allowed_cidrs: itemsOf(settings.allowed_cidrs ?? "0.0.0.0/0"),
    security_groups: itemsOf(settings.security_groups),
    ...(further && { cluster_security_group: further.shared.security_group }),
  };
  const body = { template, files: filesFor(environment), environment_files: environment };
  const revision = sha256(JSON.stringify([body, parameters])).slice(0, 16);
  const terms = { timeout_mins: Number(settings.create_timeout ?? 60), tags: `keelson,${tagOf(uuid)}` };
  return { request: { ...body, ...terms, parameters: { ...parameters, revision } }, revision, cluster, selected };
}
