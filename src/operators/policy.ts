/**
 * RBAC cannot say what a workload may mount, so an operator that may make one could reach any Secret through it.
 * This admission policy keeps what the operator writes to its own application.
 */
import { applicationLabel, kinds, labelsOf, pullSecretOf } from "../clients/kubernetes/application-objects.ts";
import type { Manifest } from "../clients/kubernetes/objects.ts";
import { operatorOf } from "../model/views/placement.ts";

/** No application's name has a dot. */
export const policyNameOf = (namespace: string, application: string): string => `keelson.${namespace}.${application}`;

const none = (object: string, fields: readonly string[]): string =>
  fields.map((field) => `!has(${object}.${field})`).join(" && ");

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
    ...Object.entries(ofPods).map(([rule, test]) => [
      "request.resource.group != 'apps'",
      test,
      `a workload must ${rule}`,
    ]),
    ["request.resource.resource != 'secrets'", "object.type == 'Opaque'", "its Secret must be Opaque"],
    [
      "request.resource.resource != 'services'",
      `${labelled("object.spec.selector")} && object.spec.type == 'ClusterIP' && ${none("object.spec", ["externalIPs"])}`,
      "its Service must be a plain one, for its own pods",
    ],
  ].map(([isOther, test, message]) => ({ expression: `${isOther} || (${test})`, message }));
  const metadata = { name: policyNameOf(namespace, application), labels: labelsOf(application) };
  const resources = ["deployments", "statefulsets", "secrets", "services"];
  const user = `system:serviceaccount:${namespace}:${operatorOf(application)}`;
  const spec = {
    matchConstraints: {
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
      resourceRules: [{ apiGroups: ["", "apps"], apiVersions: ["*"], operations: ["CREATE", "UPDATE"], resources }],
    },
    matchConditions: [{ name: "operator", expression: `request.userInfo.username == '${user}'` }],
    validations,
  };
  return [
    { ...kinds.policy, metadata, spec },
    { ...kinds.policyBinding, metadata, spec: { policyName: metadata.name, validationActions: ["Deny"] } },
  ];
}
