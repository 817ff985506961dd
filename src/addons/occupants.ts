/** Finds the users' objects that would go with an add-on's namespace or with one of its definitions. */
import type { APIGroupList, APIResourceList } from "kubernetes-types/meta/v1.js";
import { hasStatus, type Kubernetes } from "../clients/kubernetes/client.ts";
import type { AnyObject } from "../clients/kubernetes/objects.ts";
import { isKeelsons, setOf } from "../clients/kubernetes/ownership.ts";
import { groupPath } from "../clients/kubernetes/paths.ts";

/** An add-on's own objects are in its sets, or were made for those that are. */
export interface Belongings {
  readonly namespace: string;
  readonly sets: readonly string[];
}

interface Definition {
  readonly spec: {
    readonly group: string;
    readonly names: { readonly kind: string; readonly plural: string };
    readonly versions: readonly { readonly name: string; readonly storage: boolean }[];
  };
}

/** An object that one of these owns goes with its owner, which is judged for itself. */
const passingOwners = ["Deployment", "DaemonSet", "ReplicaSet", "Pod", "Service"];
/** Kubernetes makes these by itself. */
const derivedKinds = ["Event", "Endpoints", "PodMetrics"];
const inEveryNamespace = ["ServiceAccount default", "ConfigMap kube-root-ca.crt"];

function isUsers(object: AnyObject, { namespace, sets }: Belongings): boolean {
  const { name, deletionTimestamp, ownerReferences = [] } = object.metadata;
  if (deletionTimestamp || (isKeelsons(object) && sets.includes(setOf(object) ?? ""))) return false;
  if (object.metadata.namespace !== namespace) return true;
  const isOwned = ownerReferences.some(({ kind }) => passingOwners.includes(kind));
  return !isOwned && !inEveryNamespace.includes(`${object.kind} ${name}`);
}

/** The items of a list of a built-in kind do not name their kind. */
async function usersObjectsAt(api: Kubernetes, path: string, kind: string, own: Belongings): Promise<string[]> {
  const objects = await api.list<AnyObject>(path);
  return objects
    .filter((object) => isUsers({ ...object, kind }, own))
    .map(({ metadata: { namespace, name } }) => `${kind} ${namespace ? `${namespace}/` : ""}${name}`);
}

async function occupantsOfDefinition(api: Kubernetes, name: string, own: Belongings): Promise<string[]> {
  const definition = await api.get<Definition>(`/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${name}`);
  if (!definition) return [];
  const { group, names, versions } = definition.spec;
  const version = versions.find(({ storage }) => storage)?.name;
  return usersObjectsAt(api, `/apis/${group}/${version}/${names.plural}`, names.kind, own);
}

/** An aggregated API that is down, as the metrics may be while they too are turned off, keeps its objects elsewhere. */
async function resourcesOf(api: Kubernetes, apiVersion: string): Promise<APIResourceList["resources"]> {
  try {
    return (await api.get<APIResourceList>(groupPath(apiVersion)))?.resources ?? [];
  } catch (error) {
    if (!hasStatus(error, 503)) throw error;
    return [];
  }
}

async function occupantsOfNamespace(api: Kubernetes, own: Belongings): Promise<string[]> {
  const groups = (await api.get<APIGroupList>("/apis"))?.groups ?? [];
  const found: string[] = [];
  for (const apiVersion of ["v1", ...groups.flatMap(({ preferredVersion }) => preferredVersion?.groupVersion ?? [])]) {
    for (const { name, kind, namespaced, verbs } of await resourcesOf(api, apiVersion)) {
      if (!namespaced || !verbs.includes("list") || derivedKinds.includes(kind)) continue;
      const path = `${groupPath(apiVersion)}/namespaces/${own.namespace}/${name}`;
      found.push(...(await usersObjectsAt(api, path, kind, own)));
    }
  }
  return found;
}

/** `holder` is named as the applier names what it has kept, as in `Namespace shop`. */
export function occupantsOf(api: Kubernetes, holder: string, own: Belongings): Promise<string[]> {
  const [kind, name = ""] = holder.split(" ");
  return kind === "Namespace" ? occupantsOfNamespace(api, own) : occupantsOfDefinition(api, name, own);
}
