/** Checks `kubernetes.audit` and `kubernetes.oidc`, and turns them into the control plane's settings. */
import { quote, suggestion } from "../../../basics/suggest.ts";
import type { AuditSettings } from "../../../charms/kubernetes/control-plane/access/audit.ts";
import {
  type AuditPolicy,
  auditLevels,
  auditPolicyType,
} from "../../../charms/kubernetes/control-plane/access/audit-policy.ts";
import type { OidcSettings } from "../../../charms/kubernetes/control-plane/access/oidc.ts";
import { isMap } from "../../../spec/policy/field-tree.ts";
import type { Document } from "../../../spec/settings/documents.ts";
import { defaultClaims } from "../../../spec/settings/identity-provider.ts";
import type { Spec, SpecProblem } from "../../../spec/spec.ts";
import { authorityProblem } from "../../registries.ts";

function policyOf({ kubernetes }: Spec): Document | undefined {
  return typeof kubernetes?.audit === "object" ? kubernetes.audit.policy : undefined;
}

/** The spec has been checked, so its policy has the right shape. */
export function auditSettings(spec: Spec): AuditSettings {
  if (spec.kubernetes?.audit === false) return { isOff: true };
  const policy = policyOf(spec) as AuditPolicy | undefined;
  return policy ? { policy } : {};
}

export function oidcSettings({ kubernetes }: Spec): OidcSettings | undefined {
  const { oidc } = kubernetes ?? {};
  if (!oidc) return;
  const { usernameClaim = defaultClaims.usernameClaim, groupsClaim = defaultClaims.groupsClaim } = oidc;
  return { ...oidc, usernameClaim, groupsClaim };
}

/** Each checks one value, and returns the end of the sentence that says what is wrong with it. */
type Check = (value: unknown) => string | undefined;

const anything: Check = () => undefined;
const isText: Check = (value) => (typeof value === "string" ? undefined : " must be text.");
const isFlag: Check = (value) => (typeof value === "boolean" ? undefined : " must be true or false.");

function oneOf(...values: readonly string[]): Check {
  return (value) => (values.some((each) => each === value) ? undefined : ` must be ${values.join(" or ")}.`);
}

function listOf(check: Check): Check {
  return (value) => {
    if (!Array.isArray(value)) return " must be a list.";
    const index = value.findIndex((item) => check(item));
    return index < 0 ? undefined : `[${index}]${check(value[index])}`;
  };
}

function mapOf(fields: Readonly<Record<string, Check>>, required?: string): Check {
  return (value) => {
    if (!isMap(value)) return " must be a map.";
    for (const [key, each] of Object.entries(value)) {
      if (!Object.hasOwn(fields, key))
        return ` has the unknown field ${quote(key)}. ${suggestion(key, Object.keys(fields))}`;
      const problem = fields[key]?.(each);
      if (problem) return `.${key}${problem}`;
    }
    return required && !(required in value) ? ` has no ${required}.` : undefined;
  };
}

const texts = listOf(isText);
const omissions = {
  omitStages: listOf(oneOf("RequestReceived", "ResponseStarted", "ResponseComplete", "Panic")),
  omitManagedFields: isFlag,
};
const ruleShape = mapOf(
  {
    level: oneOf(...auditLevels),
    users: texts,
    userGroups: texts,
    verbs: texts,
    resources: listOf(mapOf({ group: isText, resources: texts, resourceNames: texts })),
    namespaces: texts,
    nonResourceURLs: texts,
    ...omissions,
  },
  "level",
);
const rules: Check = (value) => (Array.isArray(value) && value.length === 0 ? " is empty." : listOf(ruleShape)(value));

/** The API server passes over a field that it does not know. A rule with `user` for `users` would then match everyone. */
const policyShape = mapOf(
  {
    apiVersion: oneOf(auditPolicyType.apiVersion),
    kind: oneOf(auditPolicyType.kind),
    metadata: anything,
    rules,
    ...omissions,
  },
  "rules",
);

/** `flagNames` are those of the flags that the user gives the API server. */
export function* accessProblems(spec: Spec, flagNames: readonly string[]): Generator<SpecProblem> {
  const { audit, oidc } = spec.kubernetes ?? {};
  const beside = (flag: string): string => `cannot be set beside your flag ${flag}. Keep one of them.`;
  if (audit !== undefined && flagNames.includes("audit-policy-file"))
    yield { path: ["kubernetes", "audit"], onKey: true, message: beside("audit-policy-file") };
  const policy = policyOf(spec);
  const flaw = policy && policyShape(policy);
  if (flaw)
    yield { path: ["kubernetes", "audit", "policy"], message: flaw.startsWith(".") ? flaw.slice(1) : `it${flaw}` };

  const rival = flagNames.find((flag) => /^(oidc-|authentication-config$)/.test(flag));
  if (oidc && rival) yield { path: ["kubernetes", "oidc"], onKey: true, message: beside(rival) };
  const message = oidc?.ca !== undefined && authorityProblem(oidc.ca);
  if (message) yield { path: ["kubernetes", "oidc", "ca"], message };
}
