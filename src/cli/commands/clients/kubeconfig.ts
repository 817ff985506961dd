import { printKubeconfig } from "../../output/kubeconfig.ts";
import type { Formatted } from "../../output/output.ts";
import { type CredentialOptions, obtainCredential } from "./credentials.ts";

export async function kubeconfig(cluster: string, options: Formatted & CredentialOptions): Promise<void> {
  const issued = await obtainCredential({ cluster, command: "kubeconfig" }, options);
  const { ca, proof: token, servers, namespace, user: who } = issued;
  await printKubeconfig({ ca, servers, namespace, user: { name: `${cluster}-${who}`, user: { token } } }, options);
}
