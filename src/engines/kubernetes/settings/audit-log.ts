import { KeelsonError } from "../../../basics/errors.ts";
import { auditLogPath } from "../../../charms/kubernetes/control-plane/access/audit.ts";
import type { Spec } from "../../../spec/spec.ts";
import { apiServerFlagNames } from "./problems.ts";

/** With any of these flags the log is the user's own, and may be anywhere and in any form. */
const ownLogFlags = ["audit-policy-file", "audit-log-path", "audit-log-format"];

export function auditLogOf(spec: Spec): string {
  if (spec.kubernetes?.audit === false)
    throw new KeelsonError("refused", `${spec.name} keeps no audit log`, "Remove kubernetes.audit from its file.");
  const flag = apiServerFlagNames(spec).find((name) => ownLogFlags.includes(name));
  if (!flag) return auditLogPath;
  throw new KeelsonError(
    "refused",
    `${spec.name}'s audit log is set up by your flag ${flag}`,
    "Read it with `keelson exec`, or remove the flag. kubernetes.audit.policy takes a policy of yours.",
  );
}
