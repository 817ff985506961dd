/** NetworkPolicy as Kubernetes' documentation words it, one connection at a time. It shares no code with the compiler. */
import { BlockList, isIPv4 } from "node:net";

function selects({ matchLabels = {}, matchExpressions = [] }, { metadata }) {
  const labels = new Map(Object.entries(metadata.labels ?? {}));
  const holds = ({ key, operator, values }) =>
    ({
      In: () => values.includes(labels.get(key)),
      NotIn: () => !values.includes(labels.get(key)),
      Exists: () => labels.has(key),
      DoesNotExist: () => !labels.has(key),
    })[operator]();
  return (
    Object.entries(matchLabels).every(([key, value]) => labels.get(key) === value) && matchExpressions.every(holds)
  );
}

const blocks = new Map();

function isIn(cidr, address) {
  const [base, prefix] = cidr.split("/");
  if (!isIPv4(base)) return false;
  if (!blocks.has(cidr)) {
    blocks.set(cidr, new BlockList());
    blocks.get(cidr).addSubnet(base, Number(prefix));
  }
  return blocks.get(cidr).check(address);
}

const podAt = ({ pods }, address) =>
  pods.find(({ spec, status }) => status.podIP === address && !spec.hostNetwork && status.phase !== "Succeeded");

function peerMatches(scene, policy, { ipBlock, podSelector = {}, namespaceSelector }, address) {
  if (ipBlock) return isIn(ipBlock.cidr, address) && !ipBlock.except?.some((hole) => isIn(hole, address));
  const pod = podAt(scene, address);
  if (!pod || !selects(podSelector, pod)) return false;
  if (!namespaceSelector) return pod.metadata.namespace === policy.metadata.namespace;
  const namespace = scene.namespaces.find(({ metadata }) => metadata.name === pod.metadata.namespace);
  return selects(namespaceSelector, namespace);
}

function portMatches(scene, { protocol, port, endPort = port }, connection) {
  if (protocol !== connection.protocol) return false;
  if (port === undefined) return true;
  if (typeof port === "number") return port <= connection.port && connection.port <= endPort;
  const declared = podAt(scene, connection.to)?.spec.containers.flatMap(({ ports }) => ports) ?? [];
  return declared.some(
    (each) => each.name === port && each.protocol === protocol && each.containerPort === connection.port,
  );
}

function sideAllows(scene, type, own, other, connection) {
  const pod = podAt(scene, own);
  if (pod?.spec.nodeName !== "here") return true;
  const isolating = scene.policies.filter(
    ({ metadata, spec }) =>
      metadata.namespace === pod.metadata.namespace &&
      spec.policyTypes.includes(type) &&
      selects(spec.podSelector, pod),
  );
  const allows = (policy) =>
    policy.spec[type.toLowerCase()]?.some(({ from, to, ports = [] }) => {
      const peers = from ?? to ?? [];
      return (
        (peers.length === 0 || peers.some((peer) => peerMatches(scene, policy, peer, other))) &&
        (ports.length === 0 || ports.some((port) => portMatches(scene, port, connection)))
      );
    });
  return isolating.length === 0 || isolating.some(allows);
}

/** Whether the node `here` must let a connection through. It answers only for the ends that are its own pods. */
export function isAllowed(scene, connection) {
  const { from, to } = connection;
  return sideAllows(scene, "Egress", from, to, connection) && sideAllows(scene, "Ingress", to, from, connection);
}
