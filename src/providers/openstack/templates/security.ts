/** What the security groups let in: only what an engine needs. */
import type { Spec } from "../../../spec/spec.ts";
import { definitions } from "../template-definition.ts";
import { param, type Resource, ref } from "./hot.ts";

type Ports = readonly (readonly [protocol: "tcp" | "udp", port: number])[];

/** On every node from every other; on the control plane from every node; and within the control plane. */
const needs: Readonly<Record<Spec["engine"], { nodes: Ports; control: Ports; peers: Ports }>> = {
  kubernetes: {
    nodes: [
      ["tcp", 10250],
      ["udp", 4789],
    ],
    control: [["tcp", 6443]],
    peers: [
      ["tcp", 2379],
      ["tcp", 2380],
    ],
  },
  swarm: {
    nodes: [
      ["tcp", 7946],
      ["udp", 7946],
      ["udp", 4789],
    ],
    control: [["tcp", 2377]],
    peers: [["tcp", 2375]],
  },
};

const rule = (protocol: string, port: number, from: object): object => ({
  protocol,
  port_range_min: port,
  port_range_max: port,
  ...from,
});

/** With no group named, a rule means its own. */
const fromGroup = (ports: Ports, group?: object): object[] =>
  ports.map(([protocol, port]) => rule(protocol, port, { remote_mode: "remote_group_id", remote_group_id: group }));

const fromRanges = (port: number, ranges: unknown): object => ({
  repeat: { for_each: { "<range>": ranges }, template: rule("tcp", port, { remote_ip_prefix: "<range>" }) },
});

/** `balancerRanges` are where a balancer's own connections come from. */
export function securityGroups(engine: Spec["engine"], balancerRanges: readonly string[]): Record<string, Resource> {
  const { nodes, control, peers } = needs[engine];
  const group = (suffix: string, ...rules: unknown[]): Resource => ({
    type: "OS::Neutron::SecurityGroup",
    properties: { name: { list_join: ["-", [param("OS::stack_name"), suffix]] }, rules: { list_concat: rules } },
  });
  const apiRanges = { list_concat_unique: [param("allowed_cidrs"), balancerRanges] };
  return {
    node_security_group: group("nodes", fromGroup(nodes), fromRanges(22, param("allowed_cidrs"))),
    master_security_group: group(
      "masters",
      fromGroup(control, ref("node_security_group")),
      fromGroup(peers),
      fromRanges(definitions[engine].port, apiRanges),
    ),
  };
}
