import type { EnvVar } from "kubernetes-types/core/v1.js";
import type { PolicyRule } from "kubernetes-types/rbac/v1.js";
import type { AnyObject, Manifest } from "../../clients/kubernetes/objects.ts";
import { sha256 } from "../../sdk/index.ts";
import {
  accountManifests,
  argumentsOf,
  containerSecurity,
  deploymentManifests,
  mayRead,
  type Place,
  probesOf,
} from "../workload-manifests.ts";

type Program = "controller" | "speaker";

/** The names and labels are upstream's, so that its guides and commands apply. */
export const namespace = "metallb-system";
const placeOf = (name: Program): Place => ({ name, namespace, labels: { app: "metallb", component: name } });
export const controller = placeOf("controller");
export const speaker = placeOf("speaker");

/** The speakers watch each other on this port, and so notice a dead node within seconds. */
export const memberlistPort = 7946;
export const healthPort = 17_472;

export const imageOf = (program: Program, version: string): string => `quay.io/metallb/${program}:v${version}`;

export const keySecret = { apiVersion: "v1", kind: "Secret", metadata: { name: "memberlist", namespace } } as const;

export interface MetallbSettings {
  readonly version: string;
  /** The speakers' shared key, in base64 as a Secret holds it. */
  readonly key: string;
  readonly controllerArgs?: readonly string[];
  readonly speakerArgs?: readonly string[];
}

const group = "metallb.io";
const configuration = [
  "ipaddresspools",
  "l2advertisements",
  "bgpadvertisements",
  "bgppeers",
  "bfdprofiles",
  "communities",
];
const mayRecordEvents: PolicyRule = { apiGroups: [""], resources: ["events"], verbs: ["create", "patch"] };
const mayKeep = (...kinds: string[]): PolicyRule => ({
  apiGroups: [group],
  resources: kinds.flatMap((kind) => [kind, `${kind}/status`]),
  verbs: ["create", "update", "patch", "delete"],
});

/** With no webhook the controller needs no right to Secrets, to definitions or to the configuration of admission. */
const controllerRights = {
  everywhere: [
    mayRead("", "services", "namespaces"),
    mayRead(group, "configurationstates"),
    { apiGroups: [""], resources: ["services/status"], verbs: ["update"] },
    mayRecordEvents,
  ],
  atHome: [
    mayRead("", "pods"),
    mayRead(group, ...configuration),
    mayKeep("configurationstates"),
    { apiGroups: [group], resources: ["ipaddresspools/status"], verbs: ["update"] },
  ],
};

const speakerRights = {
  everywhere: [
    mayRead("", "services", "nodes", "namespaces"),
    mayRead("discovery.k8s.io", "endpointslices"),
    mayRead(group, "configurationstates", "servicel2statuses"),
    mayRecordEvents,
  ],
  atHome: [
    mayRead("", "pods", "secrets", "configmaps"),
    mayRead(group, ...configuration, "servicebgpstatuses"),
    mayKeep("configurationstates", "servicel2statuses", "servicebgpstatuses"),
  ],
};

const fromPod = (name: string, fieldPath: string): EnvVar => ({ name, valueFrom: { fieldRef: { fieldPath } } });
const podName = fromPod("METALLB_POD_NAME", "metadata.name");
/** Port 0 turns off the endpoint for Prometheus, which a speaker would open on its node's own addresses. */
const commonFlags = ["--port=0", "--log-level=info"];

/** Only a node's own links lead outside, and the speaker would open a socket on that of every pod. */
const excludedLinks: Manifest = {
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "metallb-excludel2", namespace },
  data: {
    "excludel2.yaml": JSON.stringify({
      announcedInterfacesToExclude: ["^lo$", "^(veth|cni|keelson-|docker|virbr|dummy|cali|tunl|flannel|lxc|kube-ipvs)"],
    }),
  },
};

function speakerManifest({ version, key, speakerArgs }: MetallbSettings): Manifest {
  const keyDirectory = "/etc/memberlist";
  const flags = [...commonFlags, "--ml-labels=app=metallb,component=speaker", `--ml-secret-key-path=${keyDirectory}`];
  return {
    apiVersion: "apps/v1",
    kind: "DaemonSet",
    metadata: speaker,
    spec: {
      selector: { matchLabels: speaker.labels },
      revisionHistoryLimit: 2,
      updateStrategy: { type: "RollingUpdate", rollingUpdate: { maxUnavailable: "25%" } },
      template: {
        // A speaker reads the key when it starts, and two with different keys would both answer for an address.
        metadata: { labels: speaker.labels, annotations: { "keelson.io/key": sha256(key).slice(0, 16) } },
        spec: {
          serviceAccountName: speaker.name,
          priorityClassName: "system-node-critical",
          hostNetwork: true,
          tolerations: [{ operator: "Exists" }],
          terminationGracePeriodSeconds: 2,
          volumes: [
            { name: "key", secret: { secretName: keySecret.metadata.name } },
            { name: "links", configMap: { name: excludedLinks.metadata.name } },
          ],
          containers: [
            {
              name: speaker.name,
              image: imageOf("speaker", version),
              imagePullPolicy: "Never",
              args: argumentsOf(flags, speakerArgs),
              env: [
                podName,
                fromPod("METALLB_NODE_NAME", "spec.nodeName"),
                fromPod("METALLB_ML_BIND_ADDR", "status.podIP"),
              ],
              volumeMounts: [
                { name: "key", mountPath: keyDirectory, readOnly: true },
                { name: "links", mountPath: "/etc/metallb", readOnly: true },
              ],
              resources: { requests: { cpu: "10m", memory: "32Mi" } },
              // ARP needs a raw socket, and only root keeps a capability that its program's file does not have.
              securityContext: {
                ...containerSecurity,
                runAsUser: 0,
                capabilities: { drop: ["ALL"], add: ["NET_RAW"] },
              },
              ...probesOf({ host: "127.0.0.1", path: "/readyz", port: healthPort }),
            },
          ],
        },
      },
    },
  };
}

export function workloadManifests(settings: MetallbSettings): Manifest[] {
  const { version, key, controllerArgs } = settings;
  return [
    ...accountManifests(controller, "keelson:metallb-controller", controllerRights),
    ...accountManifests(speaker, "keelson:metallb-speaker", speakerRights),
    { ...keySecret, data: { secretkey: key } },
    excludedLinks,
    ...deploymentManifests(controller, {
      replicas: 1,
      // It elects no leader, so two could give one address to two Services.
      isSingular: true,
      mayUseControlPlane: true,
      container: {
        image: imageOf("controller", version),
        args: argumentsOf([...commonFlags, "--webhook-mode=disabled"], controllerArgs),
        env: [podName],
        resources: { requests: { cpu: "10m", memory: "32Mi" } },
        ...probesOf({ path: "/readyz", port: healthPort }),
      },
    }),
    speakerManifest(settings),
  ];
}

export const apiVersion = `${group}/v1beta1`;
export const poolName = "keelson";

export function poolManifests(addresses: readonly string[]): (AnyObject & { readonly spec: object })[] {
  const metadata = { name: poolName, namespace };
  return [
    // Some equipment drops traffic for an address that ends in .0 or .255, and in a /24 those are not a host's at all.
    { apiVersion, kind: "IPAddressPool", metadata, spec: { addresses, avoidBuggyIPs: true } },
    { apiVersion, kind: "L2Advertisement", metadata, spec: { ipAddressPools: [poolName] } },
  ];
}
