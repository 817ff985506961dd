/** What `registries` means to Docker, and what of it Docker cannot do. */
import { extraFlagNames } from "../../charms/machine/options.ts";
import type { Config } from "../../model/state/entities.ts";
import type { FileSpec } from "../../sdk/host.ts";
import { dockerHub } from "../../spec/settings/registries.ts";
import type { Spec, SpecProblem } from "../../spec/spec.ts";
import { authorityFile, mirrorsOf, type Registry, registryProblems } from "../registries.ts";
import { byKey, settingsConfig } from "../settings.ts";

/** dockerd reads these at each pull. */
function authorityFiles({ registries = {} }: Spec): FileSpec[] {
  return Object.entries(registries)
    .sort(byKey)
    .flatMap(([host, { ca }]) => (ca ? [{ path: `/etc/docker/certs.d/${host}/${authorityFile}`, content: ca }] : []));
}

export function dockerConfig(spec: Spec): Config {
  return settingsConfig({
    "registry-file-settings": authorityFiles(spec),
    "registry-mirror-settings": mirrorsOf(spec.registries?.[dockerHub]),
  });
}

function* beyondDocker(host: string, { mirrors = [], ca, username, password }: Registry): Generator<SpecProblem> {
  const path = ["registries", host];
  if (username !== undefined || password !== undefined) {
    const remedy = "Run `docker login`, and deploy with --with-registry-auth.";
    const field = username === undefined ? "password" : "username";
    yield { path: [...path, field], message: `a swarm cannot have a login, since dockerd keeps none. ${remedy}` };
  }
  if (host === dockerHub && ca !== undefined)
    yield {
      path: [...path, "ca"],
      message: "Docker trusts only the machine's own authorities for Docker Hub. Remove it.",
    };
  if (host !== dockerHub && mirrors.length > 0)
    yield {
      path: [...path, "mirrors"],
      message: `Docker has mirrors only for ${dockerHub}. Name the mirror in the images.`,
    };
  for (const [index, mirror] of host === dockerHub ? mirrors.entries() : []) {
    if (new URL(mirror).pathname !== "/")
      yield {
        path: [...path, "mirrors", index],
        message: "not every Docker takes a mirror with a path. Remove the path.",
      };
  }
}

export function* dockerRegistryProblems(spec: Spec): Generator<SpecProblem> {
  yield* registryProblems(spec, authorityFiles(spec));
  for (const [host, registry] of Object.entries(spec.registries ?? {})) yield* beyondDocker(host, registry);
  if (mirrorsOf(spec.registries?.[dockerHub]).length === 0) return;
  for (const [name, { config }] of Object.entries(spec.nodeGroups)) {
    if (!extraFlagNames(config["docker-extra-args"] ?? "").has("registry-mirror")) continue;
    const message = `dockerd would not start with these and the registry-mirror in ${name}'s docker-extra-args. Keep one.`;
    yield { path: ["registries", dockerHub, "mirrors"], message };
  }
}
