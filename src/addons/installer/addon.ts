/** Installs the cluster file's `charts` and `manifests`. */
import type { ProgramSource } from "../../artifacts/catalog.ts";
import { pinnedHelm } from "../../releases/releases.ts";
import type { Spec } from "../../spec/spec.ts";
import { defineAddon } from "../addon.ts";
import { installerCharm } from "./charm.ts";
import { chartProblems, installerConfig } from "./config.ts";

const helm: ProgramSource = {
  name: "helm",
  condaPackage: "kubernetes-helm",
  release(version, architecture) {
    const url = `https://get.helm.sh/helm-v${version}-linux-${architecture}.tar.gz`;
    return { url, checksums: `${url}.sha256sum`, member: `linux-${architecture}/helm` };
  },
};

/** A file that no controller has seen yet, as `fetch` reads it, has no orders. */
const helmVersionOf = ({ charts, contents }: Spec): string | undefined =>
  contents?.orders?.helm ?? (charts && pinnedHelm);

export const installer = defineAddon({
  // It stays when the last chart or manifest has left the file, since it is what removes them.
  isEnabled: ({ spec }) => Boolean(spec.contents ?? spec.charts ?? spec.manifests),
  check: ({ spec }) => chartProblems(spec),
  programs: [{ ...helm, version: helmVersionOf }],

  applications: [
    {
      charm: installerCharm,
      config: ({ spec, hasExternalNetwork, has }) => ({
        "external-network": hasExternalNetwork,
        "gateway-api": has("ingress") && Object(spec.addons).ingress.gateway !== false,
        "helm-version": helmVersionOf(spec) ?? "",
        ...installerConfig(spec),
      }),
      fieldsBehind: { "installer-settings": "charts" },
      certificates: {
        admin: { commonName: "keelson:installer:{node}", organization: "system:masters", usages: ["client"] },
      },
    },
  ],

  milestone: ({ spec }) => [spec.charts && "charts", spec.manifests && "manifests"].filter(Boolean).join(" and "),
});
