/** JSON Patch, as far as Magnum's API uses it: fields at the top, and single labels, of a template or of nodes. */
import * as z from "zod";
import { invalid, parseBody } from "./call.ts";

const patchSchema = z.array(
  z.object({ op: z.enum(["add", "replace", "remove"]), path: z.string(), value: z.unknown().optional() }),
);

/** A field that is removed is left out, and so goes back to its default. Only `editable` ones may be named. */
export function applyJsonPatch(target: object, body: unknown, editable: readonly string[]): Record<string, unknown> {
  const fields = new Map<string, unknown>(Object.entries(target));
  for (const { op, path, value } of parseBody(patchSchema, body)) {
    const [root, field = "", label, ...rest] = path
      .split("/")
      .map((part) => part.replaceAll("~1", "/").replaceAll("~0", "~"));
    if (
      root !== "" ||
      !editable.includes(field) ||
      rest.length > 0 ||
      (label !== undefined && !field.endsWith("labels"))
    )
      throw invalid(`${path} cannot be changed. These can: ${editable.join(", ")}.`);
    if (op !== "remove" && value === undefined) throw invalid(`${op} of ${path} needs a value.`);
    const holder = label === undefined ? fields : new Map(Object.entries(Object(fields.get(field))));
    if (op === "remove") holder.delete(label ?? field);
    else holder.set(label ?? field, value);
    if (holder !== fields) fields.set(field, Object.fromEntries(holder));
  }
  return Object.fromEntries(fields);
}
