/** A charm as Juju's API describes one. */

import type { CharmMeta, Field } from "../charm-meta/charm-meta.ts";
import type { CharmOrigin } from "../charm-meta/charm-origin.ts";
import type { Role, StoredCharm } from "../state/entities.ts";

/** Keelson keeps the contract of this Juju version. Juju's clients and charm libraries turn features on by it. */
export const jujuVersion = "3.6.0";

/** A local charm has no revision, so a number from its digest stands for one. */
export const revisionOf = ({ blob, origin }: StoredCharm): number =>
  origin?.revision ?? Number.parseInt(blob.sha256.slice(0, 7), 16);

export const storeUrlOf = ({ architectures, name, revision }: CharmOrigin): string =>
  `ch:${architectures[0]}/${name}-${revision}`;

export const charmUrlOf = (charm: StoredCharm): string =>
  charm.origin ? storeUrlOf(charm.origin) : `local:${charm.meta.name}-${revisionOf(charm)}`;

const schemaTypes = {
  string: "string",
  int: "integer",
  float: "number",
  boolean: "boolean",
  json: "object",
  secret: "string",
} as const;

function fieldsOf(
  fields: Readonly<Record<string, Field>>,
  typeOf: (type: Field["type"]) => string,
): Record<string, object> {
  const described = Object.entries(fields).map(([name, { type, description, default: initial }]) => [
    name,
    { type: typeOf(type), description: description || undefined, default: initial },
  ]);
  return Object.fromEntries(described);
}

export function endpointInfo(name: string, endpoint: CharmMeta["endpoints"][string]): object {
  const { role, limit = 0, scope = "global" } = endpoint;
  return { name, role, interface: endpoint.interface, optional: false, limit, scope };
}

function side({ endpoints }: CharmMeta, role: Role): object | undefined {
  const own = Object.entries(endpoints).filter(([, endpoint]) => endpoint.role === role);
  return own.length > 0
    ? Object.fromEntries(own.map(([name, endpoint]) => [name, endpointInfo(name, endpoint)]))
    : undefined;
}

export interface CharmInfo {
  readonly revision: number;
  readonly url: string;
  readonly config: Readonly<Record<string, object>>;
  readonly meta: { readonly name: string; readonly series?: readonly string[]; readonly [field: string]: unknown };
  readonly actions?: object;
  readonly manifest?: object;
}

export function actionSpecsOf(meta: CharmMeta): object {
  const specs = Object.entries(meta.actions).map(([title, { description, params, required, open }]) => {
    const properties = fieldsOf(params, (type) => schemaTypes[type]);
    return [
      title,
      { description, params: { type: "object", title, description, properties, required, additionalProperties: open } },
    ];
  });
  return Object.fromEntries(specs);
}

export function charmInfo(charm: StoredCharm): CharmInfo {
  const { meta } = charm;
  const { name, summary = "", description = "", subordinate, platform, bases } = meta;
  const specs = actionSpecsOf(meta);
  const resources = Object.entries(meta.resources ?? {}).map(([name, { filename: path, description }]) => [
    name,
    { name, type: "file", path, description },
  ]);
  return {
    revision: revisionOf(charm),
    url: charmUrlOf(charm),
    config: fieldsOf(meta.options, (type) => type),
    meta: {
      name,
      summary,
      description,
      subordinate,
      series: platform && [platform],
      "min-juju-version": meta.minJujuVersion,
      provides: side(meta, "provider"),
      requires: side(meta, "requirer"),
      peers: side(meta, "peer"),
      resources: resources.length > 0 ? Object.fromEntries(resources) : undefined,
    },
    actions: Object.keys(specs).length > 0 ? { specs } : undefined,
    manifest: bases && { bases },
  };
}
