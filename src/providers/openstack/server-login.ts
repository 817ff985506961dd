/** How Keelson logs in to a cloud's servers: with a key of the cluster's own, and host keys that it learns at first contact. */
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { providerOf } from "../../spec/provider.ts";
import { readIfPresent, writeAtomically } from "../../system/files.ts";
import { run } from "../../system/processes/run.ts";
import type { ClusterHandle } from "../provider.ts";
import type { Target } from "../ssh/transport/failures.ts";
import { ownUser } from "./blueprint.ts";
import { foundationOf } from "./provider-state.ts";

export async function generateSshKey(): Promise<{ privateKey: string; publicKey: string }> {
  const directory = await mkdtemp(join(tmpdir(), "keelson-key-"));
  try {
    const path = join(directory, "key");
    await run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "keelson", "-f", path]);
    return { privateKey: await readFile(path, "utf8"), publicKey: (await readFile(`${path}.pub`, "utf8")).trim() };
  } finally {
    await rm(directory, { recursive: true });
  }
}

/** Quotes a path as a value in ssh's configuration, which splits at spaces and expands `%`. */
const literal = (path: string): string => `"${path.replace(/["\\]/g, "\\$&").replaceAll("%", "%%")}"`;

/** Host keys go by the server's id, since a cloud gives the same address to one server after another. */
export async function serverTarget(
  cluster: ClusterHandle,
  directory: string,
  id: string,
  address: string,
): Promise<Target> {
  const { user = ownUser, identityFile, configFile } = providerOf(cluster.spec, "openstack").ssh;
  const key = join(directory, "ssh-key");
  const privateKey = foundationOf(cluster)?.privateKey ?? "";
  if (readIfPresent(key) !== privateKey) await writeAtomically(key, privateKey);
  const options = [
    ...(configFile ? ["-F", configFile] : []),
    "-l",
    user,
    "-oIdentitiesOnly=yes",
    `-oIdentityFile=${literal(key)}`,
    ...(identityFile ? ["-i", identityFile] : []),
    `-oUserKnownHostsFile=${literal(join(directory, "known-hosts"))}`,
    `-oHostKeyAlias=${id.replace(/[^\w-]/g, "")}`,
    "-oStrictHostKeyChecking=accept-new",
    "-oCheckHostIP=no",
  ];
  return { label: address, host: address, options };
}
