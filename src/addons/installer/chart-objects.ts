/** Finds the objects in a release's manifest that have a health, an address or data. */
import { parseDocument } from "yaml";
import type { AnyObject } from "../../clients/kubernetes/objects.ts";

const namespacedKinds = [
  "Deployment",
  "StatefulSet",
  "DaemonSet",
  "Service",
  "Ingress",
  "PersistentVolumeClaim",
  "VolumeSnapshot",
];
const clusterKinds = ["Namespace", "PersistentVolume", "CustomResourceDefinition", "VolumeSnapshotContent"];
const notableKind = new RegExp(`kind["']?:\\s*["']?(${[...namespacedKinds, ...clusterKinds].join("|")})\\b`);

/** A definition's schema can be megabytes of YAML, which would hold up the agent, and only its name is needed. */
function withoutSchema(text: string): string {
  return /^kind: CustomResourceDefinition$/m.test(text) ? text.replace(/^spec:\n(?:[ #].*\n|\n)*/m, "") : text;
}

export function objectsIn(manifest: string, namespace: string): AnyObject[] {
  return manifest
    .split(/^---(?:[ \t].*)?$/m)
    .filter((text) => notableKind.test(text))
    .flatMap((text): AnyObject[] => {
      const options = { schema: "failsafe", merge: true, uniqueKeys: false, logLevel: "silent" } as const;
      const object = parseDocument(withoutSchema(text), options).toJS({ maxAliasCount: -1 });
      return Array.isArray(object?.items) ? object.items : [object];
    })
    .filter((object) => [...namespacedKinds, ...clusterKinds].includes(object?.kind) && object.metadata?.name)
    .map(({ metadata, ...object }) => ({
      ...object,
      metadata: {
        ...metadata,
        namespace: namespacedKinds.includes(object.kind) ? metadata.namespace || namespace : undefined,
      },
    }));
}
