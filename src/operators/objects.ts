/** What an operator is made of. */

import { basename, dirname } from "node:path";
import type { StatefulSet, StatefulSetSpec } from "kubernetes-types/apps/v1.js";
import type { Container, PodSpec, PodTemplateSpec, Secret } from "kubernetes-types/core/v1.js";
import type { PolicyRule } from "kubernetes-types/rbac/v1.js";
import { fullImageName } from "../basics/names.ts";
import { claimTemplate, kinds, labelsOf, pullSecretOf } from "../clients/kubernetes/application-objects.ts";
import type { Manifest } from "../clients/kubernetes/objects.ts";
import { machinePaths, operatorPod } from "../host/paths.ts";
import type { Data } from "../model/state/entities.ts";
import { operatorOf } from "../model/views/placement.ts";
import type { OperatorCertificate, ProvisioningInfo } from "../rpc/provisioner-methods.ts";
import { operatorData } from "../sdk/workload.ts";
import { type ImageDetails, isPrivate } from "../spec/operator-images.ts";
import { sha256 } from "../system/digest.ts";

export interface Identity extends OperatorCertificate {
  readonly password: string;
  /** The cluster and the rotation that the identity was made for. */
  readonly generation: string;
}

export interface OperatorPlan {
  readonly application: string;
  readonly namespace: string;
  readonly info: ProvisioningInfo;
  readonly identity: Identity;
  /** The pod is replaced when the stamp changes. */
  readonly stamp: string;
}

export const selectorOf = (application: string): Data => ({
  "operator.juju.is/name": application,
  "operator.juju.is/target": "application",
});

/** This annotation on the pod holds the digest of what the pod reads only at its start. */
export const configAnnotation = "keelson.io/config";

const keys = {
  login: basename(machinePaths.agentConfig),
  addresses: basename(operatorPod.addresses),
  cert: basename(operatorPod.certificate),
  key: basename(operatorPod.key),
} as const;

const encoded = (files: Data): Data =>
  Object.fromEntries(Object.entries(files).map(([name, text]) => [name, Buffer.from(text).toString("base64")]));

/** What an operator's Secret holds, unless someone has spoilt it. */
export function identityIn(data: Data = {}): Identity | undefined {
  const read = (key: string): string => Buffer.from(data[key] ?? "", "base64").toString();
  try {
    const { password, ca, generation } = JSON.parse(read(keys.login));
    const identity = { password, generation, "ca-cert": ca, cert: read(keys.cert), "private-key": read(keys.key) };
    return Object.values(identity).every((value) => value && typeof value === "string") ? identity : undefined;
  } catch {
    return;
  }
}

function dockerConfig(image: ImageDetails): string {
  const { username, password, email, identitytoken, registrytoken } = image;
  const auth = image.auth ?? (username && Buffer.from(`${username}:${password ?? ""}`).toString("base64"));
  const [registry = ""] = fullImageName(image["image-name"]).split("/");
  return JSON.stringify({ auths: { [registry]: { username, password, auth, email, identitytoken, registrytoken } } });
}

function rulesOf(application: string): PolicyRule[] {
  const own = { resourceNames: [application], verbs: ["create", "patch", "delete"] };
  return [
    { apiGroups: [""], resources: ["pods"], verbs: ["get", "list", "watch"] },
    { apiGroups: [""], resources: ["events"], verbs: ["list"] },
    { ...own, apiGroups: [""], resources: ["services", "secrets"] },
    { ...own, apiGroups: ["apps"], resources: ["deployments", "statefulsets"], verbs: [...own.verbs, "get", "watch"] },
  ];
}

function podOf({ application, info }: OperatorPlan): PodSpec {
  const name = operatorOf(application);
  const scratch = { state: dirname(machinePaths.userCharms), run: dirname(machinePaths.tunnel), tmp: "/tmp" };
  const mounts = { ...scratch, config: dirname(machinePaths.agentConfig), charm: operatorData };
  const emptyVolumes = info["charm-storage"] ? Object.keys(scratch) : [...Object.keys(scratch), "charm"];
  const port = operatorPod.healthPort;
  const container: Container = {
    name: "operator",
    image: info["image-details"]["image-name"],
    imagePullPolicy: "IfNotPresent",
    env: [{ name: "NODE_ADDRESS", valueFrom: { fieldRef: { fieldPath: "status.hostIP" } } }],
    ports: [{ name: "health", containerPort: port }],
    volumeMounts: Object.entries(mounts).map(([name, mountPath]) => ({ name, mountPath })),
    resources: { requests: { cpu: "10m", memory: "96Mi" } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
    readinessProbe: { httpGet: { scheme: "HTTPS", path: "/health", port }, periodSeconds: 5, timeoutSeconds: 5 },
    livenessProbe: { tcpSocket: { port }, initialDelaySeconds: 60, periodSeconds: 30 },
  };
  return {
    serviceAccountName: name,
    enableServiceLinks: false,
    terminationGracePeriodSeconds: 5,
    containers: [container],
    imagePullSecrets: isPrivate(info["image-details"]) ? [{ name: pullSecretOf(application) }] : undefined,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: 65_534,
      fsGroup: 65_534,
      seccompProfile: { type: "RuntimeDefault" },
    },
    volumes: [
      { name: "config", secret: { secretName: name, defaultMode: 0o440 } },
      ...emptyVolumes.map((name) => ({ name, emptyDir: {} })),
    ],
  };
}

/** The StatefulSet comes last, so that its pod finds all the rest. */
export function operatorObjects(plan: OperatorPlan): { support: Manifest[]; set: Manifest<StatefulSet> } {
  const { application, namespace, info, identity, stamp } = plan;
  const name = operatorOf(application);
  const selector = selectorOf(application);
  const storage = info["charm-storage"];
  const { "juju-model-uuid": model = "", "juju-controller-uuid": controller = "", ...tags } = info.tags;
  const annotations = {
    ...tags,
    "model.juju.is/id": model,
    "controller.juju.is/id": controller,
    "juju.is/version": info.version,
  };
  const labels = { ...labelsOf(application), ...selector };
  const metadata = { name, namespace, labels, annotations };
  const { password, generation, "ca-cert": ca } = identity;
  const readAtStart = {
    [keys.login]: JSON.stringify({ url: "", ca, tag: `application-${application}`, password, model, generation }),
    [keys.addresses]: info["api-addresses"].join("\n"),
  };
  const data = encoded({
    ...readAtStart,
    [keys.cert]: identity.cert,
    [keys.key]: identity["private-key"],
    "ca.crt": ca,
  });
  const pullSecret: Manifest<Secret> = {
    ...kinds.secret,
    metadata: { ...metadata, name: pullSecretOf(application) },
    type: "kubernetes.io/dockerconfigjson",
    data: encoded({ ".dockerconfigjson": dockerConfig(info["image-details"]) }),
  };
  const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name };
  const support: Manifest[] = [
    { ...kinds.service, metadata, spec: { selector, ports: [{ name: "health", port: operatorPod.healthPort }] } },
    { ...kinds.account, metadata },
    { ...kinds.role, metadata, rules: rulesOf(application) },
    { ...kinds.roleBinding, metadata, roleRef, subjects: [{ kind: "ServiceAccount", name, namespace }] },
    { ...kinds.secret, metadata, type: "Opaque", data },
  ];
  if (isPrivate(info["image-details"])) support.push(pullSecret);
  const template: PodTemplateSpec = {
    metadata: {
      labels,
      annotations: { ...annotations, [configAnnotation]: sha256(JSON.stringify([readAtStart, stamp])) },
    },
    spec: podOf(plan),
  };
  const volumeClaimTemplates = storage && [
    claimTemplate(storage.storagename, labels, `${storage.size}Mi`, storage.attributes?.["storage-class"]),
  ];
  const spec: StatefulSetSpec = {
    replicas: 1,
    serviceName: name,
    podManagementPolicy: "Parallel",
    selector: { matchLabels: selector },
    template,
    volumeClaimTemplates,
  };
  return { support, set: { ...kinds.statefulSet, metadata, spec } };
}
