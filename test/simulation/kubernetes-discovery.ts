/** A model of the API's discovery, for the kinds that CustomResourceDefinitions add. */
import { failure, ok } from "./api-answers.ts";

const ownKind = {
  group: "apiextensions.k8s.io",
  scope: "Cluster",
  names: { kind: "CustomResourceDefinition", plural: "customresourcedefinitions" },
  versions: [{ name: "v1" }],
};

/** Nothing, for a path that is not a discovery document's. */
export function answerDiscovery(path, objects) {
  const [, group, version] = /^\/apis\/([^/]+)(?:\/([^/]+))?$/.exec(path) ?? [];
  if (!group) return;
  const defined = [...objects.values()].filter(({ kind }) => kind === ownKind.names.kind).map(({ spec }) => spec);
  const served = [ownKind, ...defined].filter(
    (spec) => spec.group === group && spec.versions.some(({ name }) => !version || name === version),
  );
  if (served.length === 0) return failure(404, "not found");
  if (!version)
    return ok({
      versions: served.flatMap(({ versions }) => versions.map(({ name }) => ({ groupVersion: `${group}/${name}` }))),
    });
  const resources = served.map(({ names, scope }) => ({
    name: names.plural,
    kind: names.kind,
    namespaced: scope === "Namespaced",
  }));
  return ok({ resources });
}
