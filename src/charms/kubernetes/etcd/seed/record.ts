/**
 * Makes the seed: the objects that every new API server and controller manager of one version would create one by one,
 * such as the default roles. Those very programs make them here, once, in a cluster that is then thrown away.
 */
import type { Components } from "../../../../releases/components.ts";
import { runtimeData, shellLine, shellWord } from "../../../../sdk/index.ts";

/** Each line is an answer of `etcdctl get`. */
export const seedPath = `${runtimeData}/etcd-seed.jsonl`;

/** None of these holds a key, a certificate or an address. The account `default` shows that the controllers are at work. */
const seededPrefixes = [
  "namespaces/",
  "clusterroles/",
  "clusterrolebindings/",
  "roles/",
  "rolebindings/",
  "priorityclasses/",
  "flowschemas/",
  "prioritylevelconfigurations/",
  "apiregistration.k8s.io/apiservices/",
  "serviceaccounts/kube-system/",
];

const makeKey = `const { privateKey } = crypto.generateKeyPairSync("ec", { namedCurve: "P-256" });
console.log(privateKey.export({ type: "sec1", format: "pem" }))`;

const kubeconfig = {
  "current-context": "seed",
  contexts: [{ name: "seed", context: { cluster: "seed", user: "seed" } }],
  clusters: [{ name: "seed", cluster: { server: "https://127.0.0.1:6443", "insecure-skip-tls-verify": true } }],
  users: [{ name: "seed", user: { token: "seed" } }],
};

/**
 * The script must run in network and process namespaces of its own, which end with it, and with a /tmp of its own.
 * It leaves no seed if anything fails. `pathOf` finds an artifact.
 */
export function seedScript({ kubernetes, etcd }: Components, pathOf: (id: string) => string): string {
  const etcdctl = pathOf(`etcdctl@${etcd}`);
  const store = [
    pathOf(`etcd@${etcd}`),
    "--data-dir=etcd",
    "--listen-client-urls=http://127.0.0.1:2379",
    "--advertise-client-urls=http://127.0.0.1:2379",
    "--listen-peer-urls=http://127.0.0.1:2380",
    "--initial-advertise-peer-urls=http://127.0.0.1:2380",
    "--initial-cluster=default=http://127.0.0.1:2380",
    "--heartbeat-interval=10",
    "--election-timeout=100",
  ];
  const server = [
    pathOf(`kube-apiserver@${kubernetes}`),
    "--etcd-servers=http://127.0.0.1:2379",
    // An API server reads JSON as well as its own format, and in JSON each cluster can give the objects new ids.
    "--storage-media-type=application/json",
    "--advertise-address=192.0.2.1",
    "--service-cluster-ip-range=10.96.0.0/16",
    "--authorization-mode=Node,RBAC",
    "--token-auth-file=tokens",
    "--cert-dir=certificates",
    "--service-account-issuer=seed",
    "--service-account-key-file=key",
    "--service-account-signing-key-file=key",
  ];
  const manager = [
    pathOf(`kube-controller-manager@${kubernetes}`),
    "--kubeconfig=kubeconfig",
    "--secure-port=0",
    "--leader-elect=false",
    "--use-service-account-credentials",
    "--service-account-private-key-file=key",
    "--kube-api-qps=500",
    "--kube-api-burst=1000",
  ];
  const script = `cd /tmp; export GOGC=400
until_stored() { until ${etcdctl} get --keys-only "/registry/$1" | grep -q .; do kill -0 $!; sleep 0.2; done; }
ip link set lo up
${shellLine(store)} &
${shellLine([pathOf("node"), "--eval", makeKey])} >key
echo seed,seed,seed,system:masters >tokens
printf %s ${shellWord(JSON.stringify(kubeconfig))} >kubeconfig
${shellLine(server)} &
until_stored services/specs/default/kubernetes
${shellLine(manager)} &
until_stored serviceaccounts/default/default
for prefix in ${seededPrefixes.join(" ")}; do ${etcdctl} get --prefix "/registry/$prefix" --write-out=json; done >seed
mv seed ${seedPath}`;
  return `${shellLine(["timeout", "90", "sh", "-ec", script])} >/dev/null 2>&1 || true`;
}
