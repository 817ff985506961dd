/** `kube-control`: the control plane provides it, and each worker requires it. */
import type { EndpointDefinition } from "../sdk/index.ts";
import { KubeControlProvider } from "./kube-control/provider.ts";
import { KubeControlRequirer } from "./kube-control/requirer.ts";

/** Returns the flags of the states that hold, each both as charms spell it today and as older ones did. */
function spell(name: string, connected: boolean, states: Readonly<Record<string, boolean>>): string[] {
  const raised = Object.keys(states).filter((state) => states[state]);
  return [
    ...(connected ? [`endpoint.${name}.joined`, `${name}.connected`] : []),
    ...raised.flatMap((state) => [`endpoint.${name}.${state}`, `${name}.${state}`]),
  ];
}

const provider: EndpointDefinition<KubeControlProvider> = {
  interface: "kube-control",
  role: "provider",
  cleansUp: true,
  bind: (endpoint) => new KubeControlProvider(endpoint),
  flags: (control) =>
    spell(control.name, control.connected, {
      "gpu.available": control.gpuAvailable,
      "auth.requested": control.pending.length > 0,
      departed: control.departures.length > 0,
    }),
};

const requirer: EndpointDefinition<KubeControlRequirer> = {
  interface: "kube-control",
  role: "requirer",
  shares: ["labels", "taints", "cloud", "max-unavailable"],
  bind: (endpoint) => new KubeControlRequirer(endpoint),
  flags: (control) =>
    spell(control.name, control.connected, {
      "dns.available": control.dns() !== undefined,
      "auth.available": control.connected && control.credentials() !== undefined,
    }),
};

export const kubeControl = { provider, requirer };
