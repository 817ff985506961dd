import type { Deployment, StatefulSet } from "kubernetes-types/apps/v1.js";
import type { Container, EnvVarSource, PodSpec, Probe, Secret, Service } from "kubernetes-types/core/v1.js";
import { claimTemplate, kinds, labelsOf, pullSecretOf } from "../../clients/kubernetes/application-objects.ts";
import type { Manifest } from "../../clients/kubernetes/objects.ts";
import type { WorkloadView } from "../../model/views/view.ts";
import type { ContainerSpec, WorkloadSpec } from "../../sdk/workload.ts";
import { sha256 } from "../../system/digest.ts";

/** This annotation on each pod holds the digest of all that the pod was made from. */
export const revisionAnnotation = "keelson.io/revision";

export interface WorkloadObjects {
  readonly secret: Manifest<Secret>;
  /** There is no Service if no container has a port. */
  readonly service?: Manifest<Service>;
  /** This is a StatefulSet where there is storage, and else a Deployment. */
  readonly set: Manifest<Deployment | StatefulSet>;
  readonly selector: Readonly<Record<string, string>>;
  readonly revision: string;
  readonly replicas: number;
}

const keyOf = (...parts: string[]): string => sha256(JSON.stringify(parts)).slice(0, 16);

function readinessProbe(port: number, path: string | undefined): Probe {
  const check = path ? { httpGet: { port, path } } : { tcpSocket: { port } };
  return { ...check, periodSeconds: 1, timeoutSeconds: 3, failureThreshold: 5 };
}

function containerOf(application: string, name: string, spec: ContainerSpec): Container {
  const { image, command, env = {}, files = {}, ports = {}, mounts = {}, readyPath } = spec;
  const [port] = Object.values(ports);
  const reference = (key: string): EnvVarSource => ({
    secretKeyRef: { name: application, key: keyOf(name, "env", key) },
  });
  return {
    name,
    image,
    imagePullPolicy: "IfNotPresent",
    // Kubernetes would expand `$(NAME)`.
    command: command?.map((word) => word.replaceAll("$", () => "$$")),
    env: Object.keys(env).map((key) => ({ name: key, valueFrom: reference(key) })),
    ports: Object.entries(ports).map(([name, containerPort]) => ({ name, containerPort })),
    volumeMounts: [
      ...Object.entries(mounts).map(([name, mountPath]) => ({ name, mountPath })),
      ...Object.keys(files).map((mountPath) => ({
        name: "charm-files",
        mountPath,
        subPath: keyOf(name, "files", mountPath),
      })),
    ],
    readinessProbe: port === undefined ? undefined : readinessProbe(port, readyPath),
  };
}

export function workloadObjects(application: string, view: WorkloadView, spec: WorkloadSpec): WorkloadObjects {
  const containers = Object.entries(spec.containers);
  const selector = { ...labelsOf(application), "app.kubernetes.io/name": application };
  const metadata = { name: application, namespace: view.namespace, labels: selector };
  const values = containers.flatMap(([name, container]) =>
    (["env", "files"] as const).flatMap((part) =>
      Object.entries(container[part] ?? {}).map(([key, text]) => [
        keyOf(name, part, key),
        Buffer.from(text).toString("base64"),
      ]),
    ),
  );
  const pod: PodSpec = {
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    imagePullSecrets: view.isPrivate ? [{ name: pullSecretOf(application) }] : undefined,
    containers: containers.map(([name, container]) => containerOf(application, name, container)),
    volumes: [{ name: "charm-files", secret: { secretName: application } }],
  };
  const revision = sha256(JSON.stringify([pod, values]));
  const replicas = spec.scale ?? view.scale;
  const template = { metadata: { labels: selector, annotations: { [revisionAnnotation]: revision } }, spec: pod };
  const common = { replicas, selector: { matchLabels: selector }, template };
  const claims = Object.entries(spec.storage ?? {}).map(([name, store]) =>
    claimTemplate(name, selector, store.size, store.class),
  );
  const stateful = {
    ...common,
    serviceName: application,
    podManagementPolicy: "Parallel",
    volumeClaimTemplates: claims,
  };
  const ports = containers.flatMap(([, { ports = {} }]) =>
    Object.entries(ports).map(([name, port]) => ({ name, port })),
  );
  return {
    selector,
    revision,
    replicas,
    secret: { ...kinds.secret, metadata, type: "Opaque", data: Object.fromEntries(values) },
    service: ports.length > 0 ? { ...kinds.service, metadata, spec: { selector, ports } } : undefined,
    set:
      claims.length > 0
        ? { ...kinds.statefulSet, metadata, spec: stateful }
        : { ...kinds.deployment, metadata, spec: common },
  };
}
