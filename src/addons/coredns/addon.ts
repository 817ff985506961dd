/** The cluster's DNS. */

import type { ProgramSource } from "../../artifacts/catalog.ts";
import { corednsImage } from "../../releases/images.ts";
import { addressIn } from "../../sdk/index.ts";
import type { Spec } from "../../spec/spec.ts";
import { defineAddon } from "../addon.ts";
import { corednsCharm } from "./charm.ts";
import { dnsField, dnsProblems, forwardingConfig } from "./field.ts";

/** Where there are only packages, the controller builds the image from this. */
const program: ProgramSource = {
  name: "coredns",
  condaPackage: "coredns",
  release(wanted, architecture) {
    const url = `https://github.com/coredns/coredns/releases/download/v${wanted}/coredns_${wanted}_linux_${architecture}.tgz`;
    return { url, checksums: `${url}.sha256`, member: "coredns" };
  },
};

const addressOf = ({ network }: Spec): string => addressIn(network.serviceCidr, 10);

export const coredns = defineAddon({
  field: dnsField,
  check: (cluster) => dnsProblems(cluster, addressOf(cluster.spec)),

  images: [
    {
      name: "coredns",
      title: "CoreDNS",
      reference: corednsImage,
      version: (components) => components.coredns,
      program,
    },
  ],

  applications: [
    {
      charm: corednsCharm,
      config: ({ spec, value, nodeCount, hasExternalNetwork }, components) => ({
        "external-network": hasExternalNetwork,
        version: components.coredns,
        address: addressOf(spec),
        domain: spec.network.dnsDomain,
        replicas: value?.replicas ?? Math.min(2, nodeCount),
        ...(value?.replicas !== undefined && value.replicas > nodeCount && { "most-nodes": nodeCount }),
        ...forwardingConfig(value),
      }),
      fieldsBehind: {
        address: "network.serviceCidr",
        domain: "network.dnsDomain",
        replicas: "network.dns.replicas",
        forwarding: "network.dns",
      },
      certificates: {
        admin: { commonName: "keelson:coredns:{node}", organization: "system:masters", usages: ["client"] },
      },
      relations: [{ endpoint: "dns-provider", controlPlaneEndpoint: "dns-provider" }],
    },
  ],

  // Without a pod network no DNS pod can start, so `up` has nothing to wait for.
  milestone: ({ hasExternalNetwork }) => (hasExternalNetwork ? undefined : "DNS"),
});
