/** What the security groups let in: only what an engine needs. */
import type { Port } from "../../../host/requirements.ts";
import { param, type Resource, ref } from "./hot.ts";

export interface ClusterPorts {
  /** The port at which users reach the cluster's API. */
  readonly api: number;
  readonly control: readonly Port[];
  readonly worker: readonly Port[];
}

const rule = (protocol: string, port: number, from: object): object => ({
  protocol,
  port_range_min: port,
  port_range_max: port,
  ...from,
});

/** With no group named, a rule means its own. */
const fromGroup = (ports: readonly Port[], group?: object): object[] =>
  ports.map(({ protocol, number }) =>
    rule(protocol, number, { remote_mode: "remote_group_id", remote_group_id: group }),
  );

const fromRanges = (port: number, ranges: unknown, protocol = "tcp"): object => ({
  repeat: { for_each: { "<range>": ranges }, template: rule(protocol, port, { remote_ip_prefix: "<range>" }) },
});

/** `balancerRanges` are where a balancer's own connections come from. */
export function securityGroups(ports: ClusterPorts, balancerRanges: readonly string[]): Record<string, Resource> {
  // Every server is in the nodes' group, so the masters' group holds only what that one lacks.
  const nodes = ports.worker.filter(({ openTo }) => openTo === "nodes");
  const isOnEveryNode = (port: Port): boolean =>
    nodes.some(({ number, protocol }) => number === port.number && protocol === port.protocol);
  const control = ports.control.filter((port) => port.openTo === "nodes" && !isOnEveryNode(port));
  const peers = ports.control.filter(({ openTo }) => openTo === "control-plane");
  const served = ports.worker
    .filter(({ openTo }) => openTo === "clients")
    .map(({ number, protocol }) => fromRanges(number, param("allowed_cidrs"), protocol));
  const group = (suffix: string, ...rules: unknown[]): Resource => ({
    type: "OS::Neutron::SecurityGroup",
    properties: { name: { list_join: ["-", [param("OS::stack_name"), suffix]] }, rules: { list_concat: rules } },
  });
  const apiRanges = { list_concat_unique: [param("allowed_cidrs"), balancerRanges] };
  return {
    node_security_group: group("nodes", fromGroup(nodes), fromRanges(22, param("allowed_cidrs")), ...served),
    master_security_group: group(
      "masters",
      fromGroup(control, ref("node_security_group")),
      fromGroup(peers),
      fromRanges(ports.api, apiRanges),
    ),
  };
}
