/** The cluster file's `kubernetes`. A flag or a configuration can make a program run anything, so all of it is an admin's. */
import type * as z from "zod";
import { quote } from "../../basics/suggest.ts";
import { choice, deferred, either, list, map, section, text } from "../fields.ts";
import { hints, policies } from "../policy/policy.ts";
import { auditSchema, oidcSchema } from "./access.ts";
import { type Document, yamlDocument } from "./documents.ts";

/** A list gives its flag once for each item. */
export type Args = Readonly<Record<string, string | string[]>>;

export interface Component {
  readonly args?: Args;
  readonly config?: Document;
}

function flagNameProblem(name: string): string | undefined {
  if (!/^[a-z][a-z0-9-]*$/.test(name))
    return `${quote(name)} is not a flag's name. Write it with no leading dashes, as in \`audit-log-maxage: 30\`.`;
}

function args(): z.ZodOptional<z.ZodType<Args>> {
  const value = (): z.ZodString => text((each) => (each.includes("\0") ? "cannot hold a NUL character." : undefined));
  // Keelson cannot tell which of a program's flags are secret, so it takes them all to be.
  return map(text(flagNameProblem), either(value(), list(value()), Array.isArray))
    .optional()
    .describe("Flags that replace or add to Keelson's, by name. A list repeats a flag.")
    .register(policies, { access: "admin", fixed: false, secret: true })
    .register(hints, { itemized: true });
}

function withArgs(description: string): z.ZodOptional<z.ZodType<Component>> {
  return section({ args: args() }).optional().describe(description).register(hints, { itemized: true });
}

function withConfig(description: string, kind: string): z.ZodOptional<z.ZodType<Component>> {
  const config = yamlDocument()
    .optional()
    .describe(`Fields that are merged into its ${kind}.`)
    .register(policies, { access: "admin", fixed: false, secret: true })
    .register(hints, { document: "yaml" });
  return section({ args: args(), config }).optional().describe(description).register(hints, { itemized: true });
}

export const kubernetesSchema = deferred(() =>
  section({
    apiServer: withArgs("Settings of the API server."),
    controllerManager: withArgs("Settings of the controller manager."),
    scheduler: withConfig("Settings of the scheduler.", "KubeSchedulerConfiguration"),
    kubeProxy: withConfig("Settings of kube-proxy.", "KubeProxyConfiguration"),
    etcd: withArgs("Settings of etcd."),
    audit: auditSchema(),
    oidc: oidcSchema(),
    podSecurity: choice(["privileged", "baseline", "restricted"])
      .optional()
      .describe("The Pod Security Standard of namespaces that name none, kube-system apart. Default: privileged.")
      .register(policies, { access: "admin", fixed: false, secret: false }),
  }),
);
