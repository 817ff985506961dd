/** How an object shows which set it is in, and whether that set may delete it. */
import type { StatefulSet } from "kubernetes-types/apps/v1.js";
import { fieldManager } from "./client.ts";
import type { AnyObject, ObjectKind } from "./objects.ts";
import { groupOf } from "./paths.ts";

/** The label goes on the object itself and never into a pod template, so marking a workload restarts no pod. */
const setLabel = "keelson.io/set";
/** An object with this is never pruned. One that was there before Keelson applied it gets it, and users may add it. */
const keepAnnotation = "keelson.io/keep";

/** Deleting a namespace deletes the claims in it, and deleting a definition deletes every object of its kind. */
const dataKinds = new Set([
  "/Namespace",
  "/PersistentVolume",
  "/PersistentVolumeClaim",
  "apiextensions.k8s.io/CustomResourceDefinition",
  "snapshot.storage.k8s.io/VolumeSnapshot",
  "snapshot.storage.k8s.io/VolumeSnapshotContent",
]);

export const setOf = (object: AnyObject): string | undefined => object.metadata.labels?.[setLabel];

export const isMarkedToKeep = (object: AnyObject): boolean => object.metadata.annotations?.[keepAnnotation] === "true";

export function withSetLabel(manifest: AnyObject, set: string): AnyObject {
  const labels = { ...manifest.metadata.labels, [setLabel]: set };
  return { ...manifest, metadata: { ...manifest.metadata, labels } };
}

export function withKeepAnnotation(manifest: AnyObject): AnyObject {
  const annotations = { ...manifest.metadata.annotations, [keepAnnotation]: "true" };
  return { ...manifest, metadata: { ...manifest.metadata, annotations } };
}

/**
 * Whether Keelson made the object, and nobody has asked to keep it. Releases that labelled nothing applied their objects under
 * the same field manager, and so those are adopted.
 */
export function isKeelsons(object: AnyObject): boolean {
  const { managedFields = [] } = object.metadata;
  if (isMarkedToKeep(object)) return false;
  return (
    setOf(object) !== undefined ||
    managedFields.some(({ manager, operation }) => manager === fieldManager && operation === "Apply")
  );
}

export function holdsData(kind: ObjectKind, object: object): boolean {
  const name = `${groupOf(kind)}/${kind.kind}`;
  if (name !== "apps/StatefulSet") return dataKinds.has(name);
  return (object as StatefulSet).spec?.persistentVolumeClaimRetentionPolicy?.whenDeleted === "Delete";
}
