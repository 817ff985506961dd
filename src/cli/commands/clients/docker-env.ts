import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { generateKey } from "../../../pki/keys.ts";
import { readIfPresent, writeAtomically } from "../../../system/files.ts";
import { homeAt } from "../../../system/home.ts";
import { fileError } from "../../input/file.ts";
import { type Consent, confirmReplacing } from "../../output/file.ts";
import { exportLines, type Formatted, note, print } from "../../output/output.ts";
import { type CredentialOptions, obtainCredential } from "./credentials.ts";
import { mismatchWarning, strictClientVersion } from "./docker-client.ts";

export async function dockerEnv(
  cluster: string,
  options: Formatted & Consent & CredentialOptions & { certDir?: string },
): Promise<void> {
  // The key is made here, and the controller sees only its public half.
  const { privateKey, publicKey } = generateKey();
  const [issued, strictClient] = await Promise.all([
    obtainCredential({ cluster, command: "docker-env", publicKey }, options),
    process.env.DOCKER_API_VERSION ? undefined : strictClientVersion(),
  ]);
  const { uuid, ca, proof: certificate, servers } = issued;
  const [scheme, address] = servers[0]?.url.split("://") ?? [];
  const directory = resolve(options.certDir ?? join(homeAt().clusterDirectory(uuid), "docker"));
  const tls = scheme === "https" ? { DOCKER_TLS_VERIFY: "1", DOCKER_CERT_PATH: directory } : undefined;
  if (!tls) note(`! ${cluster} has TLS off: whoever can reach ${address} is root on every node`);
  const pems = tls ? { "ca.pem": ca, "cert.pem": certificate, "key.pem": privateKey } : {};
  // A directory such as ~/.docker may hold the only key to some other server.
  if (options.certDir !== undefined && readIfPresent(join(directory, "ca.pem")) !== ca) {
    const paths = Object.keys(pems).map((name) => join(directory, name));
    await confirmReplacing(paths.filter(existsSync), options);
  }
  for (const [name, pem] of Object.entries(pems)) {
    await writeAtomically(join(directory, name), pem).catch((error: unknown) => {
      throw fileError("write", directory, error);
    });
  }
  const mismatch =
    strictClient && (await mismatchWarning(strictClient, `${scheme}://${address}`, { ca, certificate, privateKey }));
  if (mismatch) note(`! ${mismatch}`);
  const variables = { DOCKER_HOST: `tcp://${address}`, ...tls };
  await print(options, variables, () => exportLines(variables, tls ? [] : ["DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"]));
}
