/** Commands that print what the user's own tools need. */
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { KeelsonError } from "../../basics/errors.ts";
import { generateKey } from "../../pki/keys.ts";
import type { ResultOf } from "../../rpc/methods.ts";
import type { Spec } from "../../spec/spec.ts";
import { readIfPresent, writeAtomically } from "../../system/files.ts";
import { homeAt } from "../../system/home.ts";
import { connectFor } from "../connect.ts";
import { fileError } from "../input/file.ts";
import { type Consent, confirmReplacing } from "../output/file.ts";
import { exportLines, type Formatted, note, print } from "../output/output.ts";

const commands = { kubernetes: "kubeconfig", swarm: "docker-env" } as const;

/** The key is made here, and the controller sees only its public half. */
async function credentials(
  cluster: string,
  engine: Spec["engine"],
): Promise<ResultOf<"Clusters.Credentials"> & { privateKey: string }> {
  const { client } = await connectFor(cluster);
  const { privateKey, publicKey } = generateKey();
  const answer = await client.call("Clusters.Credentials", { cluster, publicKey });
  if (answer.engine === engine) return { ...answer, privateKey };
  const hint = `Use \`keelson ${commands[answer.engine]} ${cluster}\`.`;
  throw new KeelsonError("invalid", `${cluster} is a ${answer.engine} cluster`, hint);
}

export async function dockerEnv(cluster: string, options: Formatted & Consent & { certDir?: string }): Promise<void> {
  const { uuid, ca, certificate, privateKey, servers } = await credentials(cluster, "swarm");
  const [scheme, address] = servers[0]?.url.split("://") ?? [];
  const directory = resolve(options.certDir ?? join(homeAt().clusterDirectory(uuid), "docker"));
  const tls = scheme === "https" ? { DOCKER_TLS_VERIFY: "1", DOCKER_CERT_PATH: directory } : undefined;
  if (!tls) note(`! ${cluster} has TLS off: whoever can reach ${address} is root on every node`);
  const pems = tls ? { "ca.pem": ca, "cert.pem": certificate, "key.pem": privateKey } : {};
  // A directory such as ~/.docker may hold the only key to some other server.
  if (readIfPresent(join(directory, "ca.pem")) !== ca) {
    const paths = Object.keys(pems).map((name) => join(directory, name));
    await confirmReplacing(paths.filter(existsSync), options);
  }
  for (const [name, pem] of Object.entries(pems)) {
    await writeAtomically(join(directory, name), pem).catch((error: unknown) => {
      throw fileError("write", directory, error);
    });
  }
  const variables = { DOCKER_HOST: `tcp://${address}`, ...tls };
  await print(options, variables, () => exportLines(variables, tls ? [] : ["DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"]));
}

export async function kubeconfig(cluster: string, options: Formatted): Promise<void> {
  const { ca, certificate, privateKey, servers, namespace, user: who } = await credentials(cluster, "kubernetes");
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
