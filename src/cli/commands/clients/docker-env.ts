import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { readIfPresent, writeAtomically } from "../../../system/files.ts";
import { homeAt } from "../../../system/home.ts";
import { fileError } from "../../input/file.ts";
import { type Consent, confirmReplacing } from "../../output/file.ts";
import { exportLines, type Formatted, note, print } from "../../output/output.ts";
import { credentials } from "./credentials.ts";

export async function dockerEnv(cluster: string, options: Formatted & Consent & { certDir?: string }): Promise<void> {
  const { uuid, ca, certificate, privateKey, servers } = await credentials(cluster, "docker-env");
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
