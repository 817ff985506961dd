/** What the security groups let in: only what an engine needs. It does no I/O. */
import { requireEngine } from "../../../engines/index.ts";
import type { Port } from "../../../host/requirements.ts";
import { allowedRangesOf, defaultSubnet } from "../../../spec/cloud-settings.ts";
import { providerOf } from "../../../spec/provider.ts";
import type { Spec } from "../../../spec/spec.ts";

/** Every server is in the nodes' group, and the control plane's are in the masters' too. */
export type GroupName = "nodes" | "masters";

export interface Rule {
  readonly group: GroupName;
  /** This is `tcp`, `udp`, or the number of a protocol that has no ports. */
  readonly protocol: string;
  readonly port?: number;
  readonly from: { readonly group: GroupName } | { readonly range: string };
}

const tcp = (number: number): Port => ({ number, protocol: "tcp" });

function allow(group: GroupName, ports: readonly Port[], sources: readonly Rule["from"][]): Rule[] {
  return ports.flatMap(({ protocol, number }) => sources.map((from) => ({ group, protocol, port: number, from })));
}

export function rulesOf(spec: Spec): Rule[] {
  const engine = requireEngine(spec);
  const { settings, fixedNetwork, loadBalancer } = providerOf(spec, "openstack");
  const worker = engine.hostRequirements(spec, "worker");
  const control = engine.hostRequirements(spec, "control-plane");
  const openTo = (whom: Port["openTo"], ports: readonly Port[]): Port[] => ports.filter((port) => port.openTo === whom);

  const everywhere = openTo("nodes", worker.ports);
  const isOnEveryNode = (port: Port): boolean =>
    everywhere.some(({ number, protocol }) => number === port.number && protocol === port.protocol);
  const onControlPlane = openTo("nodes", control.ports).filter((port) => !isOnEveryNode(port));
  const nodes = { group: "nodes" } as const;
  const clients = allowedRangesOf(settings).map((range) => ({ range }));
  // An amphora's connections, and the health checks of any balancer, come from the servers' subnet.
  const subnet = settings.fixed_subnet_cidr ?? (fixedNetwork ? undefined : defaultSubnet);
  const balancer = loadBalancer && subnet ? [{ range: subnet }] : [];

  const rules = [
    ...allow("nodes", everywhere, [nodes]),
    ...(worker.ipProtocols ?? []).map((number): Rule => ({ group: "nodes", protocol: String(number), from: nodes })),
    ...allow("nodes", [tcp(22), ...openTo("clients", worker.ports)], clients),
    ...allow("masters", onControlPlane, [nodes]),
    ...allow("masters", openTo("control-plane", control.ports), [{ group: "masters" }]),
    ...allow("masters", [tcp(engine.clientAccess(spec, "").port)], [...clients, ...balancer]),
  ];
  return [...new Map(rules.map((rule) => [JSON.stringify(rule), rule])).values()];
}
