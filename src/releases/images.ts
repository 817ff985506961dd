/** The names of the images that every Kubernetes cluster runs. */
import { packagedVersions } from "./releases.ts";

/** The images that Keelson builds are under `localhost`, so that a pull could never fetch a stranger's of that name. */
const builtRepository = "localhost/keelson";

export const builtImage = (name: string, version: string): string => `${builtRepository}/${name}:${version}`;
export const isBuiltImage = (reference: string): boolean => reference.startsWith(`${builtRepository}/`);

/** Returns the id of the artifact that is this image's archive. */
export const imageArtifact = (name: string, version: string): string => `${name}-image@${version}`;

export function pauseImage(version: string): string {
  return version === packagedVersions.pause ? builtImage("pause", version) : `registry.k8s.io/pause:${version}`;
}

export function corednsImage(version: string): string {
  return version === packagedVersions.coredns
    ? builtImage("coredns", version)
    : `registry.k8s.io/coredns/coredns:v${version}`;
}
