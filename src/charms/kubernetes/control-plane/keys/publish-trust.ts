/** Puts exactly the trusted authorities into the ConfigMaps from which pods and aggregated APIs take theirs. */
import type { ConfigMap } from "kubernetes-types/core/v1.js";
import { hasStatus, type Kubernetes } from "../../../../clients/kubernetes/client.ts";
import type { ControlPlaneContext } from "../definition.ts";

/** Each namespace has a ConfigMap of this name, which gives its pods their `ca.crt`. */
export const authorityMap = "kube-root-ca.crt";

/** One that has gone is made again by Kubernetes, with the right content. */
async function setData(api: Kubernetes, namespace: string, name: string, data: object): Promise<void> {
  try {
    await api.patch(`/api/v1/namespaces/${namespace}/configmaps/${name}`, { data });
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
  }
}

export async function publishTrust(
  { config, endpoints, host }: ControlPlaneContext,
  api: Kubernetes,
): Promise<undefined> {
  const { ca } = await host.certificate("admin");
  // The controller manager does this too, but after a restore it may start pods first.
  for (const { metadata, data } of await api.list<ConfigMap>(
    `/api/v1/configmaps?fieldSelector=metadata.name%3D${authorityMap}`,
  ))
    if (data?.["ca.crt"] !== ca) await setData(api, metadata?.namespace ?? "", authorityMap, { "ca.crt": ca });

  // The API servers only ever add to this one, so old authorities would stay in it until they expired.
  const frontProxy = await host.certificate("front-proxy-client");
  const signer = endpoints.peers.signer(config["signer-serial"]);
  await setData(api, "kube-system", "extension-apiserver-authentication", {
    "client-ca-file": ca + (signer?.trusted ?? ""),
    "requestheader-client-ca-file": frontProxy.ca,
  });
}
