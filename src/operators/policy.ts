/**
 * RBAC cannot say what a workload may mount, so an operator that may make one could reach any Secret through it.
 * This admission policy keeps what the operator writes to its own application.
 */
import type { ValidatingAdmissionPolicySpec, Validation } from "kubernetes-types/admissionregistration/v1.js";
import { applicationLabel, kinds, labelsOf, pullSecretOf } from "../clients/kubernetes/application-objects.ts";
import type { Manifest } from "../clients/kubernetes/objects.ts";
import { operatorOf } from "../model/views/placement.ts";

/** No application's name has a dot. */
export const policyNameOf = (namespace: string, application: string): string => `keelson.${namespace}.${application}`;

const none = (object: string, fields: readonly string[]): string =>
  fields.map((field) => `!has(${object}.${field})`).join(" && ");

/** An object is refused with the message unless it is exempt or passes the test. Those two are CEL expressions. */
function validation({ isExempt, test, message }: Record<"isExempt" | "test" | "message", string>): Validation {
  return { expression: `${isExempt} || (${test})`, message };
}

/** Both names are letters, digits and hyphens, so they are safe inside an expression. */
export function policyObjects(namespace: string, application: string): Manifest[] {
  const own = `'${application}'`;
  const pod = "object.spec.template.spec";
  const labelled = (labels: string): string => `${labels}['${applicationLabel}'] == ${own}`;
  const ofPods = {
    "have no service account": `${pod}.automountServiceAccountToken == false && ${none(pod, ["serviceAccountName"])}`,
    "share nothing with its node": none(pod, ["hostNetwork", "hostPID", "hostIPC", "initContainers"]),
    "mount only its own Secret": `${pod}.volumes.all(v, has(v.secret) && v.secret.secretName == ${own})`,
    "read only its own Secret": `${pod}.containers.all(c, ${none("c", ["envFrom", "securityContext"])} && c.?env.orValue([]).all(e, e.valueFrom.secretKeyRef.name == ${own}))`,
    "pull only with its own login": `${pod}.?imagePullSecrets.orValue([]).all(s, s.name == '${pullSecretOf(application)}')`,
    "have only new claims": `object.spec.?volumeClaimTemplates.orValue([]).all(t, !t.metadata.name.contains('-') && ${none("t.spec", ["volumeName", "dataSource", "dataSourceRef", "selector"])})`,
    "carry its own label": labelled("object.spec.template.metadata.labels"),
  };
  const validations = [
    ...Object.entries(ofPods).map(([rule, test]) =>
      validation({ isExempt: "request.resource.group != 'apps'", test, message: `a workload must ${rule}` }),
    ),
    validation({
      isExempt: "request.resource.resource != 'secrets'",
      test: "object.type == 'Opaque'",
      message: "its Secret must be Opaque",
    }),
    validation({
      isExempt: "request.resource.resource != 'services'",
      test: `${labelled("object.spec.selector")} && object.spec.type == 'ClusterIP' && ${none("object.spec", ["externalIPs"])}`,
      message: "its Service must be a plain one, for its own pods",
    }),
  ];
  const metadata = { name: policyNameOf(namespace, application), labels: labelsOf(application) };
  const writes = {
    apiGroups: ["", "apps"],
    apiVersions: ["*"],
    operations: ["CREATE", "UPDATE"],
    resources: ["deployments", "statefulsets", "secrets", "services"],
  };
  const user = `system:serviceaccount:${namespace}:${operatorOf(application)}`;
  const spec: ValidatingAdmissionPolicySpec = {
    matchConstraints: {
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
      resourceRules: [writes],
    },
    matchConditions: [{ name: "operator", expression: `request.userInfo.username == '${user}'` }],
    validations,
  };
  return [
    { ...kinds.policy, metadata, spec },
    { ...kinds.policyBinding, metadata, spec: { policyName: metadata.name, validationActions: ["Deny"] } },
  ];
}
