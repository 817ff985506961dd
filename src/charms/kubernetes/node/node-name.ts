/** How the kubelet comes by its node's name, which is the name that the host had when it joined. */
import type { ServiceSpec } from "../../../sdk/index.ts";

const variable = "KUBELET_NODE_NAME";
const path = "/run/keelson/kubelet.env";

/** It is given the node's name and the file to write. The kubelet, too, puts the host's name in lower case. */
export const nodeNameScript = [
  'if [ "$(uname -n | tr A-Z a-z)" = "$1" ]; then flag=; else flag=--hostname-override=$1; fi',
  'mkdir -p "$(dirname "$2")"',
  `echo "${variable}=$flag" >"$2"`,
].join("; ");

/**
 * The kubelet goes by the host's name, and is told another only if the host has been renamed. That is settled each
 * time it starts, since a host may boot under a new name while no agent runs.
 */
export function keepingNodeName(nodeName: string, spec: ServiceSpec): ServiceSpec {
  return {
    ...spec,
    prepare: [...(spec.prepare ?? []), ["/bin/sh", "-c", nodeNameScript, "sh", nodeName, path]],
    environmentFiles: [...(spec.environmentFiles ?? []), path],
    argumentsFrom: variable,
  };
}
