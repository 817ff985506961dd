/** The cluster file's `kubernetes.audit` and `kubernetes.oidc`. */
import { choice, either, flag, map, section, text } from "../fields.ts";
import { hints, policies } from "../policy/policy.ts";
import { sizeOfText, yamlDocument } from "./documents.ts";
import { issuerProblem, providerNameProblem } from "./identity-provider.ts";

const forAdmins = { access: "admin", fixed: false, secret: false } as const;

export function auditSchema() {
  const policy = yamlDocument()
    .optional()
    .describe("An audit Policy in place of Keelson's.")
    .register(policies, forAdmins)
    .register(hints, { document: "yaml" });
  return either(flag().register(policies, forAdmins), section({ policy }), (input) => typeof input === "object")
    .optional()
    .describe("Whether the API servers keep an audit log, or its policy. Default: true.");
}

export function oidcSchema() {
  return section({
    issuer: text(issuerProblem)
      .describe("The provider's URL, exactly as its tokens give it.")
      .register(policies, forAdmins),
    clientId: text(providerNameProblem)
      .describe("The client for which tokens must be issued.")
      .register(policies, forAdmins),
    ca: text()
      .optional()
      .describe("PEM certificates that are trusted for the provider, in place of the machine's own.")
      .register(policies, forAdmins)
      .register(hints, { document: "text", summary: sizeOfText }),
    usernameClaim: text(providerNameProblem)
      .optional()
      .describe("The claim that names a user. Default: sub.")
      .register(policies, forAdmins),
    groupsClaim: text(providerNameProblem)
      .optional()
      .describe("The claim that lists a user's groups. Default: groups.")
      .register(policies, forAdmins),
    access: map(text(providerNameProblem), choice(["read", "write", "admin"]))
      .optional()
      .describe("The access of each of the provider's groups.")
      .register(policies, forAdmins)
      .register(hints, { itemized: true }),
  })
    .optional()
    .describe("An OpenID Connect provider whose tokens the API servers take.")
    .register(hints, { itemized: true });
}
