import * as z from "zod";
import { specSchema } from "./spec.ts";

/** The cluster file's JSON Schema, for editors. */
export function clusterFileSchema(): object {
  const schema = z.toJSONSchema(specSchema(), {
    io: "input",
    target: "draft-7",
    override: ({ jsonSchema, path }) => {
      // An editor reads `1.34` as a number and `true` as a boolean, where Keelson reads the text.
      if (jsonSchema.type === "string" && ["name", "version", "additionalProperties"].includes(String(path.at(-1))))
        Object.assign(jsonSchema, { type: ["string", "number", "boolean"] });
    },
  });
  return { ...schema, title: "Keelson cluster file" };
}
