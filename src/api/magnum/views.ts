/** Any Keelson cluster, in Magnum's words. */
import { parseTaint, type Taint } from "../../basics/label-syntax.ts";
import { serversOf } from "../../controller/identity/signing.ts";
import { engineTraits } from "../../engines/traits.ts";
import { bagId, type Data, type MagnumGroup } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import { type ClusterStatus, inWords, isHealthy } from "../../model/status/status.ts";
import { explain } from "../../model/status/why.ts";
import {
  foundationOf,
  reportedAddressOf,
  type StackRecord,
  stackRecordOf,
} from "../../providers/openstack/provider-state.ts";
import { cloudUseOf, shapeOf } from "../../providers/traits.ts";
import { controlGroupOf, groupsWithRole, machineCount } from "../../spec/rules.ts";
import type { NodeGroup } from "../../spec/spec.ts";
import { linksTo, type MagnumCall, timeOf } from "./call.ts";
import { groupUuid, nameFor, projectOf } from "./scope.ts";
import { templateIdOf } from "./templates.ts";

export const roleLabel = "magnum.openstack.org/role";
/** From this microversion on, a cluster's `stack_id` is called `cluster_id`. */
const clusterIdSince = 13;

const memoryOf = (state: State): { recall(key: string): string | undefined } => ({
  recall: (key) => state.get("memo", key)?.value,
});

/** The worker group that a resize means when it names none. */
export function defaultWorkersOf(state: State): string | undefined {
  const names = groupsWithRole(state.cluster.spec, "worker").map(([name]) => name);
  return names.find((name) => name === foundationOf(memoryOf(state))?.firstGroup) ?? names[0];
}

export const isDefault = (state: State, group: string): boolean =>
  group === controlGroupOf(state.cluster.spec) || group === defaultWorkersOf(state);

export const groupRecordOf = (state: State, group: string): MagnumGroup =>
  new Map(Object.entries(state.get("magnum", "")?.groups ?? {})).get(group) ?? { min: 0, max: null };

/** The label that holds a group's role is shown as that. */
export function nodeMarksOf({ labels, taints }: NodeGroup): { node_labels: Data; node_taints: Taint[] } {
  const { [roleLabel]: _, ...node_labels } = labels;
  return { node_labels, node_taints: taints.map(parseTaint).filter((taint) => typeof taint !== "string") };
}

export async function statusIn({ controller: { statuses } }: MagnumCall, state: State): Promise<ClusterStatus> {
  await statuses.awaitAgents(state);
  return statuses.of(state);
}

export function clusterLabels(state: State): Data {
  return state.get("magnum", "")?.labels ?? (cloudUseOf(state.cluster.spec)?.settings as Data | undefined) ?? {};
}

function stackOf(state: State, group: string): StackRecord | undefined {
  return stackRecordOf(memoryOf(state), group) ?? stackRecordOf(memoryOf(state), "");
}

/** Returns the addresses that the machines' stacks reported, or with another provider those of their nodes. */
function addressesOf(state: State, group: string): readonly string[] {
  const machines = state.all("machine").filter((machine) => machine.group === group);
  return machines.flatMap((machine) => reportedAddressOf(memoryOf(state), machine) ?? machine.node?.address ?? []);
}

function updateTimeOf(state: State): number | undefined {
  const times = [state.cluster.changedAt, state.get("magnum", "")?.updatedAt].filter((time) => time !== undefined);
  return times.length > 0 ? Math.max(...times) : undefined;
}

const outcomeOf = ({ state }: ClusterStatus): string =>
  state === "failed" ? "FAILED" : state === "converging" ? "IN_PROGRESS" : "COMPLETE";

function statusOf(state: State, status: ClusterStatus): string {
  if (status.state === "dying") return status.fault ? "DELETE_FAILED" : "DELETE_IN_PROGRESS";
  if (!state.cluster.readyVersion && status.state !== "ready") return `CREATE_${outcomeOf(status)}`;
  return updateTimeOf(state) === undefined ? "CREATE_COMPLETE" : `UPDATE_${outcomeOf(status)}`;
}

/** Clients wait for a new group to be created, and for a changed one to be updated, whatever the other groups do. */
function groupStatusOf(state: State, status: ClusterStatus, name: string): string {
  if (status.state === "dying" || !state.cluster.readyVersion) return statusOf(state, status);
  const machines = status.machines.filter(({ nodeGroup }) => nodeGroup === name);
  const names = new Set(machines.map((machine) => machine.name));
  const units = status.applications.flatMap((application) =>
    application.units.filter((unit) => names.has(unit.machine)),
  );
  const isSettled = machines.every((machine) => machine.state === "running") && units.every(isHealthy);
  const verb = groupRecordOf(state, name).updatedAt === undefined ? "CREATE" : "UPDATE";
  return `${verb}_${isSettled ? "COMPLETE" : outcomeOf(status)}`;
}

function reasonsOf(status: ClusterStatus): Record<string, string> {
  return Object.fromEntries(
    explain(status)
      .slice(0, 20)
      .map(({ subject, state, message }) => [subject, inWords(state, message)]),
  );
}

function reasonOf(status: ClusterStatus): string | null {
  return (
    Object.entries(reasonsOf(status))
      .slice(0, 3)
      .map((reason) => reason.join(": "))
      .join("; ") || null
  );
}

function labelDifferences(parent: Data, labels: Data): object {
  const where = (source: Data, isIn: (key: string) => boolean): Data =>
    Object.fromEntries(Object.entries(source).filter(([key]) => isIn(key)));
  return {
    labels_overridden: where(parent, (key) => key in labels && labels[key] !== parent[key]),
    labels_added: where(labels, (key) => !(key in parent)),
    labels_skipped: where(parent, (key) => !(key in labels)),
  };
}

/** A JSON body of Magnum's. Keelson itself reads only the fields that are named here. */
interface Resource {
  readonly uuid: string;
  readonly [field: string]: unknown;
}

function healthOf({ state }: ClusterStatus): string {
  if (state === "ready") return "HEALTHY";
  return state === "degraded" || state === "failed" ? "UNHEALTHY" : "UNKNOWN";
}

export function clusterSummary(call: MagnumCall, state: State, status: ClusterStatus): Resource {
  const { uuid, spec } = state.cluster;
  const stack = stackOf(state, "")?.id ?? null;
  const cloud = cloudUseOf(spec);
  const masters = spec.nodeGroups[controlGroupOf(spec)];
  const workers = spec.nodeGroups[defaultWorkersOf(state) ?? ""];
  return {
    uuid,
    name: nameFor(call, state),
    cluster_template_id: templateIdOf(state),
    keypair: cloud?.keypair ?? null,
    labels: clusterLabels(state),
    node_count: machineCount(groupsWithRole(spec, "worker")),
    master_count: masters?.count,
    flavor_id: workers?.flavor ?? null,
    master_flavor_id: masters?.flavor ?? null,
    docker_volume_size: (workers && shapeOf(spec, workers)?.volumeSize) ?? null,
    // Magnum drops the old name. It stays here for the older clients, which ask for the latest version too.
    stack_id: stack,
    ...(call.version >= clusterIdSince && { cluster_id: stack }),
    create_timeout: Number(cloud?.settings.create_timeout ?? 60),
    status: statusOf(state, status),
    links: linksTo(call, `clusters/${uuid}`),
    health_status: healthOf(status),
  };
}

/** Returns the version that a Docker daemon has reported to its node. */
function dockerVersionOf(state: State): string | undefined {
  const relations = state.relationsOf("docker").filter((relation) => relation.interface === "docker");
  return state
    .unitsOf("docker")
    .flatMap((unit) => relations.map(({ id }) => state.get("bag", bagId(id, unit.name))?.data.version))
    .find(Boolean);
}

export function clusterDetail(call: MagnumCall, state: State, status: ClusterStatus, templateLabels: Data): Resource {
  const { spec, createdAt } = state.cluster;
  const cloud = cloudUseOf(spec);
  const units = status.applications.flatMap((application) => application.units);
  const [server] = serversOf(state, (name) => units.some((unit) => unit.name === name && isHealthy(unit)));
  const url = server?.url.replace(/^https?/, engineTraits(spec.engine).clientScheme);
  const docker = dockerVersionOf(state);
  const faults = status.machines
    .filter((machine) => machine.state === "failed")
    .map(({ nodeGroup, message }) => [nodeGroup, message]);
  return {
    ...clusterSummary(call, state, status),
    status_reason: reasonOf(status),
    health_status_reason: reasonsOf(status),
    discovery_url: null,
    project_id: projectOf(state),
    user_id: state.get("magnum", "")?.tenant?.user ?? null,
    api_address: url ?? stackOf(state, "")?.apiAddress ?? null,
    master_addresses: addressesOf(state, controlGroupOf(spec)),
    node_addresses: groupsWithRole(spec, "worker").flatMap(([name]) => addressesOf(state, name)),
    coe_version: spec.version ? `v${spec.version}` : (docker ?? null),
    container_version: docker ?? null,
    fixed_network: cloud?.fixedNetwork ?? null,
    fixed_subnet: cloud?.fixedSubnet ?? null,
    floating_ip_enabled: cloud?.floatingIps ?? false,
    master_lb_enabled: cloud?.loadBalancer ?? false,
    created_at: timeOf(createdAt),
    updated_at: timeOf(updateTimeOf(state)),
    ...labelDifferences(templateLabels, clusterLabels(state)),
    ...(status.state === "failed" && { faults: Object.fromEntries(faults) }),
  };
}

export function groupView(
  call: MagnumCall,
  state: State,
  status: ClusterStatus,
  name: string,
  group: NodeGroup,
): Resource & { name: string; role: string } {
  const { uuid: clusterId, spec } = state.cluster;
  const uuid = groupUuid(state, name);
  const { min, max, updatedAt, labels: given } = groupRecordOf(state, name);
  const labels = given ?? { ...clusterLabels(state), ...(group.settings as Data) };
  const groupStatus = groupStatusOf(state, status, name);
  return {
    uuid,
    name,
    cluster_id: clusterId,
    project_id: projectOf(state),
    is_default: isDefault(state, name),
    role: group.role === "control-plane" ? "master" : (group.labels[roleLabel] ?? "worker"),
    node_count: group.count,
    min_node_count: min,
    max_node_count: max,
    node_addresses: addressesOf(state, name),
    flavor_id: group.flavor ?? null,
    image_id: group.image ?? null,
    docker_volume_size: shapeOf(spec, group)?.volumeSize ?? null,
    labels,
    ...labelDifferences(clusterLabels(state), labels),
    stack_id: stackOf(state, name)?.id ?? null,
    ...nodeMarksOf(group),
    status: groupStatus,
    status_reason: groupStatus.endsWith("COMPLETE") ? null : reasonOf(status),
    updated_at: timeOf(updatedAt),
    links: linksTo(call, `clusters/${clusterId}/nodegroups/${uuid}`),
  };
}
