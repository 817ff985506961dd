/** Helm deletes whatever leaves a release. This keeps it from deleting data that nobody has agreed to lose. */
import { nameOf } from "../../clients/kubernetes/applier.ts";
import type { Kubernetes } from "../../clients/kubernetes/client.ts";
import type { AnyObject } from "../../clients/kubernetes/objects.ts";
import { holdsData } from "../../clients/kubernetes/ownership.ts";
import type { Revision } from "./revisions.ts";

const policy = "helm.sh/resource-policy";
const isKept = ({ metadata }: AnyObject): boolean => metadata.annotations?.[policy]?.trim().toLowerCase() === "keep";

const dataIn = (revision: Revision | undefined): AnyObject[] =>
  (revision?.objects ?? []).filter((object) => holdsData(object, object) && !isKept(object));

/** Names what an uninstall would erase. That goes by the chart's own annotations, and not by those on the objects. */
export const erasedWith = (revision: Revision | undefined): string[] => dataIn(revision).map(nameOf);

/** An upgrade or a rollback spares an object that has this annotation in the cluster. */
export async function protectData(api: Kubernetes, revisions: readonly (Revision | undefined)[]): Promise<void> {
  for (const object of new Set(revisions.flatMap(dataIn))) {
    const path = await api.find(object);
    const found = path && (await api.get<AnyObject>(path));
    if (found && !isKept(found)) await api.patch(path, { metadata: { annotations: { [policy]: "keep" } } });
  }
}
