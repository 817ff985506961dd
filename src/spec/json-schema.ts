import * as z from "zod";
import { hints, policies } from "./policy/policy.ts";
import { specSchema } from "./spec.ts";

type JsonSchema = z.core.JSONSchema.BaseSchema;

const reference: JsonSchema = {
  description: "A variable or a file that the keelson command reads.",
  type: "object",
  properties: { env: { type: "string" }, file: { type: "string" } },
  additionalProperties: false,
  minProperties: 1,
  maxProperties: 1,
};

/** Lets a reference stand for a value, or for any of its parts. */
function orReference({ description, ...value }: JsonSchema): JsonSchema {
  const withParts = (schema: JsonSchema): JsonSchema => {
    const parts = Object.entries(schema.properties ?? {}).map(([key, part]) => [key, orReference(Object(part))]);
    return {
      ...schema,
      ...(schema.anyOf && { anyOf: schema.anyOf.map(withParts) }),
      ...(schema.properties && { properties: Object.fromEntries(parts) }),
    };
  };
  return { description, anyOf: [withParts(value), { $ref: "#/definitions/reference" }] };
}

function allowReferences(field: z.core.$ZodType, schema: JsonSchema): void {
  const policy = policies.has(field) ? policies.get(field) : undefined;
  if (!policy || !("access" in policy) || !(policy.secret || policy.forKey || hints.get(field)?.document)) return;
  if (schema.propertyNames) {
    schema.additionalProperties = orReference(Object(schema.additionalProperties));
  } else {
    const widened = orReference(schema);
    for (const key of Object.keys(schema)) delete schema[key];
    Object.assign(schema, widened);
  }
}

/** The cluster file's JSON Schema, for editors. */
export function clusterFileSchema(): object {
  const schema = z.toJSONSchema(specSchema(), {
    io: "input",
    target: "draft-7",
    override: ({ zodSchema, jsonSchema, path }) => {
      // An editor reads `1.34` as a number and `true` as a boolean, where Keelson reads the text.
      if (jsonSchema.type === "string" && ["name", "version", "additionalProperties"].includes(String(path.at(-1))))
        Object.assign(jsonSchema, { type: ["string", "number", "boolean"] });
      allowReferences(zodSchema, jsonSchema);
    },
  });
  return { ...schema, definitions: { ...Object(schema.definitions), reference }, title: "Keelson cluster file" };
}
