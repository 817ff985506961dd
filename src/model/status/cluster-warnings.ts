/** What `status` warns of for a cluster as a whole. Units have warnings of their own. */
import { compareVersions } from "../../basics/versions.ts";
import { publishedPortsOf } from "../../providers/traits.ts";
import { endOfLifeWarning } from "../../releases/end-of-life.ts";
import { etcdFloor } from "../../releases/releases.ts";
import { describeListener, isOpenToOthers } from "../../spec/sharing/ports.ts";
import type { Spec } from "../../spec/spec.ts";
import { wantedOf } from "../state/components.ts";
import type { Cluster } from "../state/entities.ts";

/** A line of the file that gives up some safety is shown for as long as it stands. */
function specWarnings({ nodeGroups, network, registries = {}, charts = {} }: Spec): string[] {
  const warnings = Object.entries(nodeGroups)
    .filter(([, group]) => group.autoRepair && group.autoRepairLosesData)
    .map(([name]) => `autoRepair may destroy the volumes on machines of ${name}, as autoRepairLosesData allows`);
  for (const [name, { kubelet }] of Object.entries(nodeGroups))
    if (kubelet?.readOnlyPort)
      warnings.push(`the kubelets of ${name} show their pods to anyone, as readOnlyPort allows`);
  for (const [host, { mirrors = [] }] of Object.entries(registries))
    for (const mirror of mirrors.filter((url) => url.startsWith("http:")))
      warnings.push(`images of ${host} come from ${mirror} with no TLS, as its mirrors allow`);
  for (const [name, { chart, repository = chart }] of Object.entries(charts))
    if (repository.startsWith("http://")) warnings.push(`chart ${name} comes from ${repository} with no TLS`);
  const ranges = network.nodePortAddresses?.join(", ");
  if (ranges)
    warnings.push(`NodePorts answer on the nodes' addresses in ${ranges}, as network.nodePortAddresses allows`);
  return warnings;
}

/** A cluster that is on its way to a newer release needs no reminder of the one that it leaves. */
function releaseWarnings({ name, components }: Cluster, now: number): string[] {
  if (!components) return [];
  const { kubernetes, etcd } = wantedOf(components);
  const endOfLife = endOfLifeWarning(name, kubernetes, now);
  const warnings = endOfLife ? [endOfLife] : [];
  if (compareVersions(etcd, etcdFloor) < 0)
    warnings.push(
      `etcd ${etcd} can lose writes. \`keelson up\` with the cluster's file shows the move to a newer one, and makes it.`,
    );
  return warnings;
}

function portWarnings(spec: Spec): string[] {
  return publishedPortsOf(spec)
    .filter(isOpenToOthers)
    .map((port) => `other machines can reach the cluster at ${describeListener(port)}, as provider.ports allows`);
}

export function clusterWarnings(cluster: Cluster, now: number): string[] {
  return [...releaseWarnings(cluster, now), ...specWarnings(cluster.spec), ...portWarnings(cluster.spec)];
}
