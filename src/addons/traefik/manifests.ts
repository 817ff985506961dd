import type { PolicyRule } from "kubernetes-types/rbac/v1.js";
import type { AnyObject, Manifest } from "../../clients/kubernetes/objects.ts";
import {
  accountManifests,
  argumentsOf,
  deploymentManifests,
  mayRead,
  type Place,
  probesOf,
} from "../workload-manifests.ts";
import type { NodePorts } from "./field.ts";

/** The Service, the two classes and the Gateway have this name too. */
export const place: Place = { name: "traefik", namespace: "traefik", labels: { "app.kubernetes.io/name": "traefik" } };
const { name, namespace } = place;

export const imageOf = (version: string): string => `docker.io/library/traefik:v${version}`;

export interface TraefikSettings {
  readonly version: string;
  readonly replicas: number;
  readonly args?: readonly string[];
  readonly hasGateway: boolean;
  readonly isDefaultClass: boolean;
  readonly mayUseControlPlane: boolean;
  readonly trafficPolicy: string;
  /** Without these, its Service is of type LoadBalancer. */
  readonly nodePorts?: NodePorts;
  /** This is empty if any address will do. */
  readonly address: string;
}

/** Traefik matches a Gateway's listeners to its entry points by port, so those are the ports that clients use. */
const ports = { web: 80, websecure: 443 } as const;
const pingPort = 8080;
export const gatewayGroup = "gateway.networking.k8s.io";

function ownFlags({ hasGateway, nodePorts }: TraefikSettings): string[] {
  const entryPoints = Object.entries(ports).flatMap(([entryPoint, port]) => [
    `--entrypoints.${entryPoint}.address=:${port}`,
    // A pod that is stopping serves on until the nodes have stopped sending it connections.
    `--entrypoints.${entryPoint}.transport.lifecycle.requestacceptgracetimeout=5s`,
  ]);
  const ingress = "--providers.kubernetesingress";
  const gateway = "--providers.kubernetesgateway";
  const gatewayAddress = [
    `${gateway}.statusaddress.service.name=${name}`,
    `${gateway}.statusaddress.service.namespace=${namespace}`,
  ];
  return [
    ...entryPoints,
    "--entrypoints.websecure.http.tls=true",
    `--entrypoints.traefik.address=:${pingPort}`,
    "--ping=true",
    "--global.checknewversion=false",
    "--global.sendanonymoususage=false",
    "--log.level=INFO",
    "--log.nocolor=true",
    `${ingress}=true`,
    `${ingress}.allowemptyservices=true`,
    // Otherwise the prefix /shop would match /shopping, which Kubernetes says that it must not.
    `${ingress}.strictprefixmatching=true`,
    ...(nodePorts ? [] : [`${ingress}.ingressendpoint.publishedservice=${namespace}/${name}`]),
    ...(hasGateway ? [`${gateway}=true`, ...(nodePorts ? [] : gatewayAddress)] : []),
  ];
}

const gatewayKinds = [
  "gatewayclasses",
  "gateways",
  "listenersets",
  "httproutes",
  "grpcroutes",
  "tcproutes",
  "tlsroutes",
  "backendtlspolicies",
];

const mayReport = (group: string, ...kinds: string[]): PolicyRule => ({
  apiGroups: [group],
  resources: kinds.map((kind) => `${kind}/status`),
  verbs: ["update"],
});

/** It only reads, but for statuses. A route in any namespace may name a Secret there for its certificate. */
const everywhere = [
  mayRead("", "services", "secrets", "configmaps", "namespaces", "nodes"),
  mayRead("discovery.k8s.io", "endpointslices"),
  mayRead("networking.k8s.io", "ingresses", "ingressclasses"),
  mayReport("networking.k8s.io", "ingresses"),
  mayRead(gatewayGroup, ...gatewayKinds, "referencegrants"),
  mayReport(gatewayGroup, ...gatewayKinds),
];

/** The definitions bring no rights, so without these only a cluster's admins could write a route. */
function routeRoles(): Manifest[] {
  const routes = ["httproutes", "grpcroutes", "tlsroutes", "referencegrants", "backendtlspolicies"];
  const role = (aggregate: string, rule: PolicyRule): Manifest => ({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRole",
    metadata: {
      name: `keelson:routes-${aggregate}`,
      labels: { [`rbac.authorization.k8s.io/aggregate-to-${aggregate}`]: "true" },
    },
    rules: [rule],
  });
  return [
    role("view", mayRead(gatewayGroup, ...routes, "gateways")),
    role("edit", { apiGroups: [gatewayGroup], resources: routes, verbs: ["create", "update", "patch", "delete"] }),
  ];
}

function serviceManifest({ nodePorts, address, trafficPolicy }: TraefikSettings): Manifest {
  return {
    apiVersion: "v1",
    kind: "Service",
    metadata: { ...place, annotations: address ? { "metallb.io/loadBalancerIPs": address } : undefined },
    spec: {
      ...(nodePorts ? { type: "NodePort" } : { type: "LoadBalancer", allocateLoadBalancerNodePorts: false }),
      externalTrafficPolicy: trafficPolicy,
      selector: place.labels,
      ports: [
        { name: "web", port: ports.web, targetPort: "web", nodePort: nodePorts?.http },
        { name: "websecure", port: ports.websecure, targetPort: "websecure", nodePort: nodePorts?.https },
      ],
    },
  };
}

export function workloadManifests(settings: TraefikSettings): Manifest[] {
  const { version, replicas, args, hasGateway, mayUseControlPlane } = settings;
  return [
    ...accountManifests(place, "keelson:traefik", { everywhere }),
    ...(hasGateway ? routeRoles() : []),
    serviceManifest(settings),
    ...deploymentManifests(place, {
      replicas,
      mayUseControlPlane,
      sysctls: [{ name: "net.ipv4.ip_unprivileged_port_start", value: `${ports.web}` }],
      container: {
        image: imageOf(version),
        args: argumentsOf(ownFlags(settings), args),
        ports: Object.entries(ports).map(([port, containerPort]) => ({ name: port, containerPort })),
        resources: { requests: { cpu: "50m", memory: "64Mi" } },
        ...probesOf({ path: "/ping", port: pingPort }),
      },
    }),
  ];
}

/** Listeners are merged by name, so one that a user adds to the Gateway, as for HTTPS, stays. */
export function classManifests(settings: TraefikSettings): (AnyObject & { readonly spec: object })[] {
  const annotations = { "ingressclass.kubernetes.io/is-default-class": `${settings.isDefaultClass}` };
  const ingressClass = {
    apiVersion: "networking.k8s.io/v1",
    kind: "IngressClass",
    metadata: { name, annotations },
    spec: { controller: "traefik.io/ingress-controller" },
  };
  if (!settings.hasGateway) return [ingressClass];
  const apiVersion = `${gatewayGroup}/v1`;
  const listener = { name: "web", protocol: "HTTP", port: ports.web, allowedRoutes: { namespaces: { from: "All" } } };
  return [
    ingressClass,
    { apiVersion, kind: "GatewayClass", metadata: { name }, spec: { controllerName: "traefik.io/gateway-controller" } },
    {
      apiVersion,
      kind: "Gateway",
      metadata: { name, namespace },
      spec: { gatewayClassName: name, listeners: [listener] },
    },
  ];
}
