import { KeelsonError } from "../../basics/errors.ts";
import { compareVersions } from "../../basics/versions.ts";
import { databaseCommand } from "../../charms/kubernetes/etcd/snapshots.ts";
import { isTrue } from "../../interfaces/encoding.ts";
import { hasEtcdutl } from "../../releases/etcd-facts.ts";
import { minorOf } from "../../releases/minors.ts";
import type { InPlace } from "../engine.ts";

const isLaterMinor = (one: string, other: string): boolean => compareVersions(minorOf(one), minorOf(other)) > 0;

export const kubernetesInPlace: InPlace = {
  subject: "etcd",
  disruption: "the API is away until it has started again, and pods run on",
  copyCommand: databaseCommand,

  // Both programs read what their earlier minors wrote, and neither what a later one did.
  assureFits({ cluster: { name, components } }, header) {
    if (!components) return;
    const { running } = components;
    const anew = `make the cluster anew with \`keelson down ${name}\` and \`keelson restore\``;
    if (!hasEtcdutl(running.etcd))
      throw new KeelsonError(
        "refused",
        `${name} runs etcd ${running.etcd}, which cannot be restored in place`,
        `\`keelson up\` moves a healthy cluster to a later one. Otherwise ${anew}.`,
      );
    for (const [component, title] of [
      ["kubernetes", "Kubernetes"],
      ["etcd", "etcd"],
    ] as const) {
      const saved = header?.components?.[component];
      if (saved && isLaterMinor(saved, running[component]))
        throw new KeelsonError(
          "refused",
          `that was saved by ${title} ${saved}, and ${name} runs ${running[component]}, which cannot read it`,
          `Upgrade the cluster first, or ${anew}.`,
        );
    }
  },

  // Each Node has an annotation with this.
  markOf: ({ cluster }) => cluster.uuid,
  isMember: ({ voting }) => isTrue(voting),
  leftOut: () => ({ voting: "", damage: "", connection_string: "", "api-endpoints": "" }),
};
