/** Compares a file's manifests with the cluster's, object by object. */
import { isDeepStrictEqual } from "node:util";
import { nameOf } from "../../../clients/kubernetes/applier.ts";
import type { AnyObject } from "../../../clients/kubernetes/objects.ts";
import { holdsData, isMarkedToKeep } from "../../../clients/kubernetes/ownership.ts";
import { keyOf } from "../../../clients/kubernetes/set-record.ts";
import type { Change } from "../../../model/plan/plan.ts";
import type { Installation } from "../../../model/state/installations.ts";
import type { Spec } from "../../../spec/spec.ts";
import { unpack } from "../../../system/packed.ts";
import { notPacked } from "./charts.ts";

/** Each change is also an event. Every removal is listed, however many there are. */
const mostListed = 50;

interface Known {
  readonly reported: readonly Installation[];
  readonly erase: readonly string[];
}

interface ManifestsPlan {
  readonly packed: string | undefined;
  readonly changes: Change[];
  /** This holds all that may be erased, and `erasing` what this plan adds to it. */
  readonly erase: string[];
  readonly erasing: string[];
}

function objectsOf(spec: Spec | undefined): Map<string, AnyObject> {
  if (!spec?.manifests) return new Map();
  try {
    const objects = unpack<AnyObject[]>(spec.contents?.manifests ?? "");
    return new Map(objects.map((object) => [keyOf(object), object]));
  } catch {
    throw notPacked("manifests");
  }
}

function listed(action: Change["action"], objects: readonly AnyObject[]): Change[] {
  const names = objects.slice(0, mostListed).map(nameOf);
  if (objects.length > mostListed) names.push(`… and ${objects.length - mostListed} more`);
  return names.map((name) => ({ action, kind: "object", name, detail: "" }));
}

/** Names the objects that the file has, and the namespaces and definitions that it cannot do without. */
function neededBy({ charts = {} }: Spec, objects: readonly AnyObject[], had: readonly AnyObject[]): Set<string> {
  const namespaces = [...Object.values(charts), ...objects.map(({ metadata }) => metadata)];
  const definitions = had.filter((definition) => {
    const { group, names } = Object(Reflect.get(definition, "spec"));
    const isOfIt = ({ apiVersion, kind }: AnyObject): boolean =>
      kind === names?.kind && apiVersion.startsWith(`${group}/`);
    return definition.kind === "CustomResourceDefinition" && objects.some(isOfIt);
  });
  return new Set([
    ...[...objects, ...definitions].map(nameOf),
    ...namespaces.map(({ namespace = "default" }) => `Namespace ${namespace}`),
  ]);
}

export function planManifests(before: Spec | undefined, after: Spec, { reported, erase }: Known): ManifestsPlan {
  const [had, wanted] = [objectsOf(before), objectsOf(after)];
  const objects = [...wanted.values()];
  const added = objects.filter((object) => !had.has(keyOf(object)));
  const changed = objects.filter((object) => !isDeepStrictEqual(had.get(keyOf(object)) ?? object, object));
  const departed = [...had.values()].filter((object) => !wanted.has(keyOf(object)));

  const needed = neededBy(after, objects, [...had.values()]);
  const stays = (object: AnyObject): boolean =>
    isMarkedToKeep(object) || (holdsData(object, object) && needed.has(nameOf(object)));
  const withData = departed.filter((object) => !stays(object) && holdsData(object, object)).map(nameOf);
  // What left the files earlier and was still needed then is listed once it is not. The report does not say what a definition is of.
  const held = reported.find(({ kind }) => kind === "manifests")?.holds ?? [];
  const groups = objects.map(({ apiVersion }) => `.${apiVersion.split("/")[0]}`);
  const isFree = (name: string): boolean =>
    !needed.has(name) &&
    !(name.startsWith("CustomResourceDefinition ") && groups.some((group) => name.endsWith(group)));
  const erasing = [...new Set([...withData, ...held.filter((name) => isFree(name) && !erase.includes(name))])];

  const removals = departed
    .filter((object) => !withData.includes(nameOf(object)))
    .map((object): Change => {
      const [action, detail] = stays(object)
        ? (["change", "leaves the manifests, and is kept"] as const)
        : (["remove", ""] as const);
      return { action, kind: "object", name: nameOf(object), detail };
    });
  // Another Node.js may compress the same objects differently, which must not count as a change.
  const isSame = added.length + changed.length + departed.length === 0;
  return {
    packed: after.manifests && (isSame ? before : after)?.contents?.manifests,
    changes: [...listed("add", added), ...listed("change", changed), ...removals],
    erase: [...new Set([...erase.filter((name) => !needed.has(name)), ...erasing])],
    erasing,
  };
}
