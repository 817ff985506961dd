/** The API server's audit log. Each server writes its own, and rotates it. */
import { configFile } from "../../../../clients/kubernetes/kubeconfig.ts";
import { type ExtraArgs, extraFlagNames } from "../../../machine/options.ts";
import { type Addition, flags } from "../services/service-parts.ts";
import {
  type AddonCallers,
  type AuditPolicy,
  auditPolicyType,
  defaultAuditPolicy,
  mayLogSecrets,
} from "./audit-policy.ts";

export const auditDirectory = "/var/log/keelson-audit";
export const auditLogPath = `${auditDirectory}/audit.log`;

/** With neither field, the log is kept under Keelson's policy. */
export interface AuditSettings {
  readonly isOff?: boolean;
  readonly policy?: AuditPolicy;
}

export const decodeAudit = (text: string): AuditSettings => JSON.parse(text || "{}");

/** Whoever names a policy by its flag has set auditing up themselves, perhaps with a webhook and on purpose no file. */
export const auditsByFlags = (extraArgs: ExtraArgs): boolean => extraFlagNames(extraArgs).has("audit-policy-file");

export function auditing(settings: AuditSettings, extraArgs: ExtraArgs, addons: AddonCallers): Addition {
  if (settings.isOff || auditsByFlags(extraArgs)) return { flags: [], files: [] };
  const policy = settings.policy ?? defaultAuditPolicy(addons);
  const file = configFile("audit-policy.yaml", { ...auditPolicyType, ...policy });
  return {
    files: [file],
    flags: flags({
      "audit-policy-file": file.path,
      "audit-log-path": auditLogPath,
      // These are the least that the CIS benchmark takes.
      "audit-log-maxsize": 100,
      "audit-log-maxbackup": 10,
      "audit-log-maxage": 30,
      "audit-log-compress": true,
    }),
  };
}

/** Says what the file has opened, for `status` to show for as long as it stands. */
export function auditOpenings({ isOff, policy }: AuditSettings): string[] {
  if (isOff) return ["the API server keeps no audit log, as kubernetes.audit allows"];
  if (!policy || !mayLogSecrets(policy)) return [];
  return ["the audit log may hold the contents of Secrets or tokens, as kubernetes.audit.policy allows"];
}
