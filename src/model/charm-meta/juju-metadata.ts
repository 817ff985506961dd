/** Reads a Juju charm's `metadata.yaml`, `config.yaml` and `actions.yaml`. */

import { parse } from "yaml";
import * as z from "zod";
import { KeelsonError, messageOf } from "../../basics/errors.ts";
import { type CharmMeta, charmMetaSchema, checked, type Field } from "./charm-meta.ts";
import { lackOf } from "./storage.ts";
import { storageEntry } from "./storage-entry.ts";

const mapOf = <T>(value: z.ZodType<T>): z.ZodType<Record<string, T>> =>
  z.preprocess((input) => input ?? {}, z.record(z.string(), value));

const endpoint = z.preprocess(
  (input) => (typeof input === "string" ? { interface: input } : input),
  z.object({ interface: z.string(), scope: z.enum(["global", "container"]).nullish(), limit: z.int().nullish() }),
);

const metadataSchema = z.object({
  name: z.string(),
  summary: z.coerce.string().optional(),
  description: z.coerce.string().optional(),
  "min-juju-version": z.coerce.string().optional(),
  subordinate: z.boolean().default(false),
  provides: mapOf(endpoint),
  requires: mapOf(endpoint),
  peers: mapOf(endpoint),
  containers: mapOf(z.unknown()),
  storage: mapOf(storageEntry),
  resources: mapOf(
    z.object({ type: z.string().default("file"), filename: z.string().optional(), description: z.string().nullish() }),
  ),
  devices: mapOf(z.unknown()),
  series: z.array(z.string()).default([]),
  assumes: z.array(z.unknown()).default([]),
});

const baseSchema = z.object({
  name: z.string(),
  channel: z.coerce.string(),
  architectures: z.array(z.string()).default([]),
});

const fieldSchema = z.object({
  type: z.string().default("string"),
  description: z.string().nullish(),
  default: z.unknown().optional(),
  enum: z.array(z.unknown()).optional(),
  minimum: z.number().optional(),
  maximum: z.number().optional(),
});

const actionSchema = z.preprocess(
  (input) => input ?? {},
  z.object({
    description: z.string().nullish(),
    params: mapOf(fieldSchema),
    required: z.array(z.string()).default([]),
    additionalProperties: z.boolean().default(true),
  }),
);

const types = new Map<string, Field["type"]>([
  ["int", "int"],
  ["integer", "int"],
  ["float", "float"],
  ["number", "float"],
  ["boolean", "boolean"],
  ["array", "json"],
  ["object", "json"],
  ["secret", "secret"],
]);

const mapValues = <A, B>(map: Record<string, A>, change: (value: A) => B): Record<string, B> =>
  Object.fromEntries(Object.entries(map).map(([key, value]) => [key, change(value)]));

function toField(field: z.output<typeof fieldSchema>): unknown {
  const type = types.get(field.type) ?? "string";
  const initial = field.default ?? undefined;
  const asText = type === "json" ? JSON.stringify : type === "string" ? String : undefined;
  return {
    type,
    description: field.description?.trim(),
    default: initial !== undefined && asText ? asText(initial) : initial,
    choices: type === "string" ? field.enum?.map(String) : undefined,
    min: field.minimum,
    max: field.maximum,
  };
}

function refuseUnsupported(metadata: z.output<typeof metadataSchema>): void {
  const { name, containers, storage, devices, series, assumes } = metadata;
  const isForPods = Object.keys(containers).length > 0 || series.includes("kubernetes") || assumes.includes("k8s-api");
  const lacks = [
    ...(isForPods ? ["sidecar and pod-spec charms"] : []),
    ...Object.entries(storage).flatMap(([store, declared]) => (declared.min > 0 && lackOf(store, declared)) || []),
    ...(Object.keys(devices).length > 0 ? ["devices"] : []),
  ];
  if (lacks.length > 0) throw new KeelsonError("refused", `${name} needs what Keelson lacks: ${lacks.join("; ")}`);
}

export const jujuFiles = ["metadata.yaml", "config.yaml", "actions.yaml", "layer.yaml", "manifest.yaml"] as const;

export function readJujuMeta(files: ReadonlyMap<string, string>): CharmMeta {
  const read = <T>(file: (typeof jujuFiles)[number], schema: z.ZodType<T>): T => {
    let data: unknown;
    try {
      data = parse(files.get(file) ?? "", { version: "1.1", uniqueKeys: false, logLevel: "error" });
    } catch (error) {
      throw new KeelsonError("invalid", `${file}: ${messageOf(error).split("\n")[0]}`);
    }
    return checked(schema, data ?? {}, file);
  };
  const metadata = read("metadata.yaml", metadataSchema);
  refuseUnsupported(metadata);
  const { options } = read("config.yaml", z.object({ options: mapOf(fieldSchema) }));
  const layer = read("layer.yaml", z.object({ includes: z.array(z.string()).catch([]) }));
  const side = (declared: typeof metadata.peers, role: string): Record<string, unknown> =>
    mapValues(declared, (each) => ({
      interface: each.interface,
      role,
      scope: each.scope === "container" ? each.scope : undefined,
      limit: each.limit || undefined,
    }));
  const resources = Object.entries(metadata.resources);
  const fileResources = resources
    .filter(([, { type }]) => type === "file")
    .map(([name, { filename, description }]) => [
      name,
      { filename: filename ?? name, description: description?.trim() },
    ]);
  const meta = {
    kind: "juju",
    name: metadata.name,
    summary: metadata.summary?.trim(),
    description: metadata.description?.trim(),
    minJujuVersion: metadata["min-juju-version"],
    bases: read("manifest.yaml", z.object({ bases: z.array(baseSchema).optional() })).bases,
    series: metadata.series.length > 0 ? metadata.series : undefined,
    subordinate: metadata.subordinate,
    options: mapValues(options, toField),
    endpoints: {
      ...side(metadata.provides, "provider"),
      ...side(metadata.requires, "requirer"),
      ...side(metadata.peers, "peer"),
    },
    actions: mapValues(read("actions.yaml", mapOf(actionSchema)), (action) => ({
      description: action.description?.trim(),
      params: mapValues(action.params, toField),
      required: action.required,
      open: action.additionalProperties,
    })),
    resources: fileResources.length > 0 ? Object.fromEntries(fileResources) : undefined,
    storage: Object.keys(metadata.storage).length > 0 ? metadata.storage : undefined,
    unmet: [
      ...resources.flatMap(([name, { type }]) => (type === "file" ? [] : `the ${type} resource ${name}`)),
      ...Object.entries(metadata.storage).flatMap(([name, declared]) => lackOf(name, declared) ?? []),
      ...(layer.includes.includes("layer:snap") ? ["snaps, unless the machine has snapd and a store"] : []),
    ],
  };
  return checked(charmMetaSchema, meta, metadata.name);
}
