import { configDirectory } from "../../../../clients/kubernetes/kubeconfig.ts";
import { controlPlaneNiceness, systemOomScore } from "../../../../releases/kubernetes-facts.ts";
import type { FileSpec, Host, ServiceSpec } from "../../../../sdk/index.ts";
import { isContainer } from "../../../machine/machine-facts.ts";

export const serviceAccountKeyPath = `${configDirectory}/service-account.key`;
/** When memory runs out, the kernel ends any pod before these services. systemd passes over it where that is refused. */
export const oomProtection = { OOMScoreAdjust: `${systemOomScore}` };

/**
 * Machines that are containers share a few processors, and all their other programs wait for these. At Go's default, these
 * also spend a fifth of their start on collecting garbage, and such small clusters can spare the memory for a larger heap.
 */
export const containerSettings = (host: Host): ServiceSpec["settings"] =>
  isContainer(host) ? { Environment: "GOGC=250", Nice: `${controlPlaneNiceness}` } : {};

export const flags = (values: Readonly<Record<string, string | number | boolean>>): string[] =>
  Object.entries(values).map(([name, value]) => `--${name}=${value}`);

/** What one feature adds to a service. A user's flag still takes the place of one of these. */
export interface Addition {
  readonly flags: readonly string[];
  readonly files: readonly FileSpec[];
}
