import { configDirectory } from "../../../../clients/kubernetes/kubeconfig.ts";
import { systemOomScore } from "../../../../releases/kubernetes-facts.ts";
import type { FileSpec } from "../../../../sdk/index.ts";

export const serviceAccountKeyPath = `${configDirectory}/service-account.key`;
/** When memory runs out, the kernel ends any pod before these services. systemd passes over it where that is refused. */
export const oomProtection = { OOMScoreAdjust: `${systemOomScore}` };

export const flags = (values: Readonly<Record<string, string | number | boolean>>): string[] =>
  Object.entries(values).map(([name, value]) => `--${name}=${value}`);

/** What one feature adds to a service. A user's flag still takes the place of one of these. */
export interface Addition {
  readonly flags: readonly string[];
  readonly files: readonly FileSpec[];
}
