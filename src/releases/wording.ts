/** Components and steps in plain words. */
import { type Components, namesIn } from "./components.ts";
import { hostPackages, type Part, partMoved } from "./steps.ts";

export const componentTitles: Readonly<Record<keyof Components, string>> = {
  kubernetes: "Kubernetes",
  etcd: "etcd",
  coredns: "CoreDNS",
  containerd: "containerd",
  runc: "runc",
  cni: "CNI plug-ins",
  pause: "pause image",
  metricsServer: "metrics-server",
  metallb: "MetalLB",
  traefik: "Traefik",
  gatewayApi: "Gateway API",
};

const partTitles: Readonly<Record<Part, string>> = {
  runtime: "container runtime",
  etcd: componentTitles.etcd,
  kubernetes: componentTitles.kubernetes,
  dns: componentTitles.coredns,
  addons: "add-ons",
};

export const versionInWords = (version: string): string => (version === hostPackages ? "the host's own" : version);

export interface StepWords {
  /** The part that moves, such as `etcd`. */
  readonly name: string;
  /** Its versions before and after, such as `3.4.16 → 3.5.36`. */
  readonly detail: string;
}

export function describeStep(from: Components, to: Components): StepWords {
  const part = partMoved(from, to) ?? "kubernetes";
  const moves = namesIn(to)
    .filter((name) => from[name] !== undefined && from[name] !== to[name])
    .map((name) => {
      const move = `${versionInWords(from[name] ?? "")} → ${to[name]}`;
      if (part !== "runtime" && part !== "addons") return move;
      return `${componentTitles[name]} ${from[name] === hostPackages ? to[name] : move}`;
    });
  const origin = from.containerd === hostPackages && part === "runtime" ? "the host's own packages → " : "";
  return { name: partTitles[part], detail: origin + moves.join(", ") };
}

/** `steps` holds the components after each step. */
export function describeSteps(running: Components, steps: readonly Components[]): StepWords[] {
  return steps.map((step, index) => describeStep(steps[index - 1] ?? running, step));
}

export const stepInWords = ({ name, detail }: StepWords): string => `${name} (${detail})`;

export function describeComponents(components: Components, names = namesIn(components)): string {
  return names.map((name) => `${componentTitles[name]} ${components[name]}`).join(", ");
}
