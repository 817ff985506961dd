/** The fields that say which of the user's charms run, and how they are related. */
import { quote } from "../../basics/suggest.ts";
import { deferred, integer, list, map, section, text } from "../fields.ts";
import { operatorsSchema } from "../operators.ts";
import { hints, policies } from "../policy/policy.ts";
import { charmInputFields } from "../settings/charm-inputs.ts";
import { charmhubFields, charmProblem } from "../settings/charmhub.ts";
import { secretsSchema } from "../settings/secrets.ts";
import { applicationKey } from "./names.ts";

const application = deferred(() =>
  section({
    // This is only where the file's author keeps the charm. A change of its content is judged apart.
    charm: text(charmProblem)
      .describe("The charm's directory or .charm file, from this file's directory, or ch:NAME for one on Charmhub.")
      .register(policies, { access: "write", fixed: false, secret: false }),
    ...charmhubFields(),
    to: text()
      .optional()
      .describe("The node group that it runs on. Default: the first group of workers.")
      .register(policies, { access: "admin", fixed: false, secret: false }),
    scale: integer(0, 5000)
      .optional()
      .describe("How many units, or pods. Default: a unit on each machine of the group, or one pod.")
      .register(policies, { access: "write", fixed: false, secret: false }),
    // Keelson cannot tell which of a charm's options are secret, so it takes them all to be.
    options: map(text(), text())
      .default({})
      .describe("Options of the charm.")
      .register(policies, { access: "write", fixed: false, secret: true }),
    ...charmInputFields(),
    storagePool: text()
      .optional()
      .describe("For a Kubernetes charm: its operator's pool, in place of operators.storage.")
      .register(policies, { access: "admin", fixed: false, secret: false }),
  }),
);

const relation = list(
  text((value) =>
    /^[^\s:]+(:[^\s:]+)?$/.test(value) ? undefined : `${quote(value)} is not like app or app:endpoint.`,
  ),
);

export const charmFields = {
  operators: operatorsSchema.optional().describe("Settings for the operators of Kubernetes charms."),
  applications: map(applicationKey, application)
    .optional()
    .describe("Charms of your own to run, by name.")
    .register(policies, { add: "admin", remove: "write" })
    .register(hints, { inPlan: "effects" }),
  relations: list(relation)
    .optional()
    .describe("Pairs of applications, each as app or app:endpoint.")
    .register(policies, { access: "write", fixed: false, secret: false })
    .register(hints, { inPlan: "effects" }),
  secrets: secretsSchema,
};
