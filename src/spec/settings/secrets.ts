/** The cluster file's `secrets`, which users give to their charms. */

import { secretKeyProblem, secretNameProblem } from "../../basics/names.ts";
import { deferred, list, map, section, text } from "../fields.ts";
import { hints, mask, policies } from "../policy/policy.ts";

const secret = deferred(() =>
  section({
    content: map(text(secretKeyProblem), text().register(hints, { summary: () => mask }))
      .describe("Its values, by key.")
      .register(policies, { access: "write", fixed: false, secret: true }),
    description: text()
      .optional()
      .describe("What it is for.")
      .register(policies, { access: "write", fixed: false, secret: false }),
    grants: list(text())
      .default([])
      .describe("The applications that may read it.")
      .register(policies, { access: "write", fixed: false, secret: false })
      .register(hints, { unordered: true }),
  }),
);

export const secretsSchema = map(text(secretNameProblem), secret)
  .optional()
  .describe("Secrets for charms to read, by name.")
  .register(policies, { add: "write", remove: "write" })
  .register(hints, { inPlan: "effects" });
