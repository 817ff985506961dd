/** Keeps the StorageClass `local` as `addons.storage` says. Volumes do not need their class, so its removal loses none. */
import type { Kubernetes } from "../../clients/kubernetes/client.ts";
import type { StorageClass } from "../../clients/kubernetes/objects.ts";
import type { Log } from "../../sdk/index.ts";
import { provisioner } from "./objects.ts";

/** With `auto`, the class starts as the default unless another is, and that is then the user's to change. */
export const classModes = ["auto", "default", "not-default", "off"] as const;
export type ClassMode = (typeof classModes)[number];

export const className = "local";

const classesPath = "/apis/storage.k8s.io/v1/storageclasses";
const defaultAnnotation = "storageclass.kubernetes.io/is-default-class";
/** The class has this while the cluster file says whether it is the default, so that the end of that can be seen. */
const fromFileAnnotation = "keelson.io/default-from-file";

function annotationsFor(mode: ClassMode, others: readonly StorageClass[]): Record<string, string> {
  if (mode !== "auto") return { [defaultAnnotation]: `${mode === "default"}`, [fromFileAnnotation]: "true" };
  const hasDefault = others.some(({ metadata }) => metadata.annotations?.[defaultAnnotation] === "true");
  return { [defaultAnnotation]: `${!hasDefault}` };
}

/** Returns the classes that were there. Kubernetes lets nobody change more of a class than its annotations. */
export async function keepStorageClass(api: Kubernetes, log: Log, mode: ClassMode): Promise<StorageClass[]> {
  const classes = await api.list<StorageClass>(classesPath);
  const own = classes.find(({ metadata }) => metadata.name === className);
  const annotations = annotationsFor(
    mode,
    classes.filter((each) => each !== own),
  );
  if (own && own.provisioner !== provisioner) {
    if (mode === "default" || mode === "not-default")
      log.warn(`addons.storage.default has no effect, since the StorageClass ${className} is not Keelson's`);
  } else if (mode === "off") {
    if (own) await api.delete(`${classesPath}/${className}`);
    if (own) log.event(`removed the StorageClass ${className}, and kept its volumes`);
  } else if (!own) {
    await api.create(classesPath, {
      apiVersion: "storage.k8s.io/v1",
      kind: "StorageClass",
      metadata: { name: className, annotations },
      provisioner,
      volumeBindingMode: "WaitForFirstConsumer",
      reclaimPolicy: "Delete",
    } satisfies StorageClass);
    log.event(`made the StorageClass ${className}`);
  } else {
    const present = own.metadata.annotations ?? {};
    const isDue =
      mode === "auto"
        ? fromFileAnnotation in present
        : Object.entries(annotations).some(([key, value]) => present[key] !== value);
    if (!isDue) return classes;
    await api.patch(`${classesPath}/${className}`, {
      metadata: { annotations: { [fromFileAnnotation]: null, ...annotations } },
    });
    log.event(`the StorageClass ${className} is ${annotations[defaultAnnotation] === "true" ? "" : "not "}the default`);
  }
  return classes;
}
