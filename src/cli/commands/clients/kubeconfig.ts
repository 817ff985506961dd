import { type Formatted, print } from "../../output/output.ts";
import { type CredentialOptions, obtainCredential } from "./credentials.ts";

export async function kubeconfig(cluster: string, options: Formatted & CredentialOptions): Promise<void> {
  const issued = await obtainCredential({ cluster, command: "kubeconfig" }, options);
  const { ca, proof: token, servers, namespace, user: who } = issued;
  const encode = (pem: string): string => Buffer.from(pem).toString("base64");
  const user = `${cluster}-${who}`;
  const file = {
    apiVersion: "v1",
    kind: "Config",
    clusters: servers.map(({ name, url }) => ({
      name,
      cluster: { server: url, "certificate-authority-data": encode(ca) },
    })),
    users: [{ name: user, user: { token } }],
    contexts: servers.map(({ name }) => ({ name, context: { cluster: name, user, namespace } })),
    "current-context": servers[0]?.name,
  };
  await print({ format: options.format === "text" ? "yaml" : options.format }, file, () => "");
}
