/** What a cluster's record means for its nodes' container runtime. */
import { pause, preloadScript, type SuppliedImage, suppliedImage } from "../../charms/kubernetes/containerd/images.ts";
import type { Config } from "../../model/state/entities.ts";
import type { Components } from "../../releases/components.ts";
import { besideHostPackages, type RuntimeVersions, runtimeArtifacts } from "../../releases/containerd-facts.ts";
import { hostPackages } from "../../releases/steps.ts";
import { networksOf } from "../../spec/rules.ts";
import type { Spec } from "../../spec/spec.ts";
import { addonImageConfig, addonImages } from "./addons.ts";

/** The nodes of a cluster from the first release keep their hosts' packages until its first step. */
export const keepsHostPackages = ({ containerd }: Components): boolean => containerd === hostPackages;

function suppliedVersions(components: Components): RuntimeVersions {
  return keepsHostPackages(components) ? { ...components, ...besideHostPackages } : components;
}

export function runtimeConfig(spec: Spec, components: Components): Config {
  const versions = suppliedVersions(components);
  return {
    version: versions.containerd,
    "runc-version": versions.runc,
    "cni-version": versions.cni,
    "pause-version": versions.pause,
    ...(keepsHostPackages(components) && { "keeps-host-packages": true }),
    ...addonImageConfig(spec, components),
  };
}

/** Returns the ids of the runtime's programs and of the images that it imports. */
export function suppliedArtifacts(spec: Spec, components: Components): string[] {
  return [
    ...runtimeArtifacts(suppliedVersions(components), networksOf(spec).length === 0),
    ...addonImages(spec, components).map(({ artifact }) => artifact),
  ];
}

export function preload(spec: Spec, components: Components, pathOf: (id: string) => string): string {
  const images: SuppliedImage[] = [suppliedImage(pause, components.pause), ...addonImages(spec, components)];
  return preloadScript(suppliedVersions(components), images, pathOf);
}
