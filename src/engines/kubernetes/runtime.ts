/** What a cluster's record means for its nodes' container runtime. */
import { pause, preloadScript, suppliedImage } from "../../charms/kubernetes/containerd/images.ts";
import { seedScript } from "../../charms/kubernetes/etcd/seed/record.ts";
import type { ComponentRecord, Config } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import type { Components } from "../../releases/components.ts";
import { runtimeArtifacts } from "../../releases/containerd-facts.ts";
import { hostPackages } from "../../releases/steps.ts";
import { networksOf } from "../../spec/rules.ts";
import type { Spec } from "../../spec/spec.ts";
import { addonImageConfig, addonImages } from "./addons.ts";
import { containerd } from "./charms.ts";

/** The nodes of a cluster from the first release keep their hosts' packages until its first step. */
const keepsHostPackages = (running: Components): boolean => running.containerd === hostPackages;

/** Such a cluster is supplied with no runtime until a machine joins, so a newer Keelson takes it over with no download. */
const suppliedTo = ({ running, joining }: ComponentRecord): Components | undefined =>
  keepsHostPackages(running) ? joining : running;

/** Tells whether a machine has no runtime yet, in a cluster that has none to give it. */
export function lacksRuntime(state: State): boolean {
  const record = state.cluster.components;
  if (!record || suppliedTo(record)) return false;
  const hasRuntime = (unit: string): boolean => state.bagsOf(unit).some(({ data }) => data.socket);
  return state.unitsOf(containerd.name).some(({ name, life }) => life === "alive" && !hasRuntime(name));
}

export function runtimeConfig(spec: Spec, record: ComponentRecord): Config {
  const supplied = suppliedTo(record);
  return {
    ...(supplied && {
      version: supplied.containerd,
      "runc-version": supplied.runc,
      "cni-version": supplied.cni,
      "pause-version": supplied.pause,
    }),
    ...(keepsHostPackages(record.running) && { "keeps-host-packages": true }),
    ...addonImageConfig(spec, record.running),
  };
}

/** Returns the ids of the runtime's programs and of the images that it imports. */
export function suppliedArtifacts(spec: Spec, record: ComponentRecord): string[] {
  const supplied = suppliedTo(record);
  if (!supplied) return [];
  return [
    ...runtimeArtifacts(supplied, networksOf(spec).length === 0),
    ...addonImages(spec, record.running).map(({ artifact }) => artifact),
  ];
}

export function preload(spec: Spec, running: Components, pathOf: (id: string) => string): string | undefined {
  if (keepsHostPackages(running)) return;
  const images = [suppliedImage(pause, running.pause), ...addonImages(spec, running)];
  return `{ ${seedScript(running, pathOf)}; } &\n${preloadScript(running, images, pathOf)}wait\n`;
}
