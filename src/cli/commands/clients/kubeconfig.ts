import { type Formatted, print } from "../../output/output.ts";
import { credentials } from "./credentials.ts";

export async function kubeconfig(cluster: string, options: Formatted): Promise<void> {
  const { ca, certificate, privateKey, servers, namespace, user: who } = await credentials(cluster, "kubeconfig");
  const encode = (pem: string): string => Buffer.from(pem).toString("base64");
  const user = `${cluster}-${who}`;
  const file = {
    apiVersion: "v1",
    kind: "Config",
    clusters: servers.map(({ name, url }) => ({
      name,
      cluster: { server: url, "certificate-authority-data": encode(ca) },
    })),
    users: [
      { name: user, user: { "client-certificate-data": encode(certificate), "client-key-data": encode(privateKey) } },
    ],
    contexts: servers.map(({ name }) => ({ name, context: { cluster: name, user, namespace } })),
    "current-context": servers[0]?.name,
  };
  await print({ format: options.format === "text" ? "yaml" : options.format }, file, () => "");
}
