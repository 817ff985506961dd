/** The admission plug-ins that Keelson adds to the API server's own. */
import { configFile } from "../../../clients/kubernetes/kubeconfig.ts";
import type { FileSpec } from "../../../sdk/index.ts";
import { type ExtraArgs, extraFlagNames, extraListItems } from "../../machine/options.ts";

/** A namespace's own labels win over this level. The cluster's own pods need more than it may allow. */
const podSecurityPlugin = (level: string): object => ({
  name: "PodSecurity",
  configuration: {
    apiVersion: "pod-security.admission.config.k8s.io/v1",
    kind: "PodSecurityConfiguration",
    // Only pods are refused, so without the warning a Deployment would be accepted in silence and never start.
    defaults: { enforce: level, warn: level },
    exemptions: { namespaces: ["kube-system"] },
  },
});

/** Each namespace has a limit of its own, so one that floods etcd with events costs the others none of theirs. */
export const admissionFile = (podSecurity?: string): FileSpec =>
  configFile("admission.yaml", {
    apiVersion: "apiserver.config.k8s.io/v1",
    kind: "AdmissionConfiguration",
    plugins: [
      {
        name: "EventRateLimit",
        configuration: {
          apiVersion: "eventratelimit.admission.k8s.io/v1alpha1",
          kind: "Configuration",
          limits: [{ type: "Namespace", qps: 100, burst: 1000 }],
        },
      },
      ...(podSecurity ? [podSecurityPlugin(podSecurity)] : []),
    ],
  });

/** The server refuses a plug-in that is both on and off, so those that the user disables are left out. */
export function admissionPlugins(extraArgs: ExtraArgs): string[] {
  // Whoever may set a Service's `externalIPs` can take others' traffic.
  const plugins = ["NodeRestriction", "DenyServiceExternalIPs"];
  // A user's file takes the place of Keelson's. If it had no limits for this plug-in, the server would not start.
  if (!extraFlagNames(extraArgs).has("admission-control-config-file")) plugins.push("EventRateLimit");
  const disabled = extraListItems(extraArgs, "disable-admission-plugins");
  return plugins.filter((name) => !disabled.includes(name));
}
