import type { FileSpec } from "../../sdk/index.ts";
import type { Access } from "./client.ts";

export const configDirectory = "/etc/keelson/kubernetes";
export const apiPort = 6443;
/** On a control plane this address is the API server itself, and on a worker it is the proxy to them all. */
export const localApiServer = `https://127.0.0.1:${apiPort}`;

/** JSON is YAML in which every string is quoted, so no value can be read as anything but text. */
export function configFile(name: string, content: object): FileSpec {
  return { path: `${configDirectory}/${name}`, content: `${JSON.stringify(content, null, 2)}\n`, mode: 0o600 };
}

export function kubeconfigFile(name: string, { server, ca, identity, token }: Access): FileSpec {
  const encode = (pem: string): string => Buffer.from(pem).toString("base64");
  const user = identity
    ? { "client-certificate-data": encode(identity), "client-key-data": encode(identity) }
    : { token };
  return configFile(`${name}.kubeconfig`, {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "local", cluster: { server, "certificate-authority-data": encode(ca) } }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: "local", user: name } }],
    "current-context": name,
  });
}
