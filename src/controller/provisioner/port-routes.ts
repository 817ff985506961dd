import { byName } from "../../basics/names.ts";
import { requireEngine } from "../../engines/index.ts";
import type { State } from "../../model/state/state.ts";
import { publishedPortsOf } from "../../providers/traits.ts";
import type { PortRoute } from "../../spec/sharing/ports.ts";

/** Says where each published port leads: to the add-on that serves it, or else to the same port of every machine. */
export function portRoutesOf(state: State): PortRoute[] {
  const { spec } = state.cluster;
  const ports = publishedPortsOf(spec);
  if (ports.length === 0) return [];
  const machines = state
    .all("machine")
    .filter(({ life, poweredOff }) => life !== "dead" && !poweredOff)
    .sort((a, b) => byName(a.name, b.name))
    .flatMap(({ node }) => node?.address ?? []);
  return ports.map(({ clusterPort, ...listener }) => {
    const entrance = listener.protocol === "tcp" ? requireEngine(spec).entranceOf?.(state, clusterPort) : undefined;
    const addresses = entrance?.address ? [entrance.address] : machines;
    return { ...listener, targets: addresses.map((address) => ({ address, port: entrance?.port ?? clusterPort })) };
  });
}
