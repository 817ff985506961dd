import "../../../addons/fields.ts";
import { clusterFileSchema } from "../../../spec/json-schema.ts";
import { print } from "../../output/output.ts";

export function schema(): Promise<void> {
  return print({ format: "json" }, clusterFileSchema(), () => "");
}
