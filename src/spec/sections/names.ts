/** The names that a user gives to a cluster, and to its node groups and applications. */
import type * as z from "zod";
import { applicationName, clusterName, maxNameLength } from "../../basics/names.ts";
import { quote } from "../../basics/suggest.ts";
import { text } from "../fields.ts";

function name(pattern: RegExp, rule: string): z.ZodString {
  return text((value) =>
    value.length <= maxNameLength && pattern.test(value)
      ? undefined
      : `${quote(value)} is not a valid name. Use up to ${maxNameLength} lower-case letters, digits and hyphens, ${rule}.`,
  );
}

export const clusterNameField = name(clusterName, "with no hyphen at either end");

export const applicationKey = name(applicationName, "with a letter first and in every part");
