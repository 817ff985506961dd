import { clusterRoleBinding } from "../../clients/kubernetes/manifests.ts";
import type { AnyObject, Manifest } from "../../clients/kubernetes/objects.ts";
import { type Certificate, sha256 } from "../../sdk/index.ts";
import {
  accountManifests,
  accountOf,
  argumentsOf,
  deploymentManifests,
  mayRead,
  type Place,
  probesOf,
  roleBinding,
} from "../workload-manifests.ts";

export const place: Place = {
  name: "metrics-server",
  namespace: "kube-system",
  labels: { "k8s-app": "metrics-server" },
};
/** The API server expects this name in the certificate that metrics-server shows it. */
export const serviceName = `${place.name}.${place.namespace}.svc`;

export const imageOf = (version: string): string => `registry.k8s.io/metrics-server/metrics-server:v${version}`;

export interface MetricsSettings {
  readonly version: string;
  readonly replicas: number;
  readonly args?: readonly string[];
  /** Its authority is the cluster's, which also signs the kubelets' certificates. */
  readonly serving: Pick<Certificate, "ca" | "identity">;
}

const port = 10250;
const tlsDirectory = "/etc/metrics-server";
const secretName = "metrics-server-tls";
const role = "keelson:metrics-server";

const ownFlags = [
  `--secure-port=${port}`,
  `--tls-cert-file=${tlsDirectory}/identity.pem`,
  `--tls-private-key-file=${tlsDirectory}/identity.pem`,
  `--kubelet-certificate-authority=${tlsDirectory}/ca.pem`,
  "--kubelet-preferred-address-types=InternalIP",
  "--kubelet-use-node-status-port",
  "--metric-resolution=15s",
];

const base64 = (text: string): string => Buffer.from(text).toString("base64");

function rights(): Manifest[] {
  const everywhere = [{ apiGroups: [""], resources: ["nodes/metrics"], verbs: ["get"] }, mayRead("", "pods", "nodes")];
  const aggregated = ["view", "edit", "admin"].map((name) => [
    `rbac.authorization.k8s.io/aggregate-to-${name}`,
    "true",
  ]);
  return [
    ...accountManifests(place, role, { everywhere }),
    clusterRoleBinding(`${role}:auth-delegator`, "system:auth-delegator", accountOf(place)),
    roleBinding(`${role}:auth-reader`, "extension-apiserver-authentication-reader", place),
    {
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRole",
      metadata: { name: "keelson:metrics-reader", labels: Object.fromEntries(aggregated) },
      rules: [mayRead("metrics.k8s.io", "pods", "nodes")],
    },
  ];
}

export function workloadManifests({ version, replicas, args, serving }: MetricsSettings): Manifest[] {
  const probe = (path: string) => ({ path, port: "https", scheme: "HTTPS" });
  return [
    ...rights(),
    {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { ...place, name: secretName },
      data: { "identity.pem": base64(serving.identity), "ca.pem": base64(serving.ca) },
    },
    {
      apiVersion: "v1",
      kind: "Service",
      metadata: place,
      spec: { selector: place.labels, ports: [{ name: "https", port: 443, targetPort: "https" }] },
    },
    ...deploymentManifests(place, {
      replicas,
      mayUseControlPlane: true,
      // It takes up a new certificate of its own as it runs, but reads the authorities only when it starts.
      annotations: { "keelson.io/authority": sha256(serving.ca) },
      volumes: [{ name: "tls", secret: { secretName } }],
      container: {
        image: imageOf(version),
        args: argumentsOf(ownFlags, args),
        ports: [{ name: "https", containerPort: port }],
        volumeMounts: [{ name: "tls", mountPath: tlsDirectory, readOnly: true }],
        resources: { requests: { cpu: "100m", memory: "70Mi" } },
        ...probesOf(probe("/readyz"), probe("/livez")),
      },
    }),
  ];
}

export const apiServiceName = "v1beta1.metrics.k8s.io";

export function apiServiceManifest(ca: string): AnyObject & { readonly spec: object } {
  return {
    apiVersion: "apiregistration.k8s.io/v1",
    kind: "APIService",
    metadata: { name: apiServiceName },
    spec: {
      group: "metrics.k8s.io",
      version: "v1beta1",
      service: { name: place.name, namespace: place.namespace, port: 443 },
      caBundle: base64(ca),
      groupPriorityMinimum: 100,
      versionPriority: 100,
    },
  };
}
