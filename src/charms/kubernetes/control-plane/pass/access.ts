/** How a control plane's unit reaches its own API server. */
import type { Access } from "../../../../clients/kubernetes/client.ts";
import { localApiServer } from "../../../../clients/kubernetes/kubeconfig.ts";
import { allDone, type Host } from "../../../../sdk/index.ts";

export async function accessAs(host: Host, profile: string): Promise<Access> {
  const { ca, identity } = await host.certificate(profile);
  return { server: localApiServer, ca, identity };
}

export async function dropCertificate(host: Host, profile: string): Promise<void> {
  const { path, caPath } = await host.certificate(profile);
  await allDone([host.remove(path), host.remove(caPath)]);
}
