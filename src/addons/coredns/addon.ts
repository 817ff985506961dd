/** The cluster's DNS. */
import type { ProgramSource } from "../../artifacts/catalog.ts";
import { corednsImage } from "../../releases/images.ts";
import { addressIn } from "../../sdk/index.ts";
import { defineAddon } from "../addon.ts";
import { corednsCharm } from "./charm.ts";

/** Where there are only packages, the controller builds the image from this. */
const program: ProgramSource = {
  name: "coredns",
  condaPackage: "coredns",
  release(wanted, architecture) {
    const url = `https://github.com/coredns/coredns/releases/download/v${wanted}/coredns_${wanted}_linux_${architecture}.tgz`;
    return { url, checksums: `${url}.sha256`, member: "coredns" };
  },
};

export const coredns = defineAddon({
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
      config: ({ spec, nodeCount, hasExternalNetwork }, components) => ({
        "external-network": hasExternalNetwork,
        version: components.coredns,
        address: addressIn(spec.network.serviceCidr, 10),
        domain: spec.network.dnsDomain,
        replicas: Math.min(2, nodeCount),
      }),
      fieldsBehind: { address: "network.serviceCidr", domain: "network.dnsDomain" },
      certificates: {
        admin: { commonName: "keelson:coredns:{node}", organization: "system:masters", usages: ["client"] },
      },
      relations: [{ endpoint: "dns-provider", controlPlaneEndpoint: "dns-provider" }],
    },
  ],

  // Without a pod network no DNS pod can start, so `up` has nothing to wait for.
  milestone: ({ hasExternalNetwork }) => (hasExternalNetwork ? undefined : "DNS"),
});
