import { join, resolve } from "node:path";
import { KeelsonError } from "../../../basics/errors.ts";
import { toYaml } from "../../../basics/yaml/to-yaml.ts";
import { jujuVersion } from "../../../model/views/charm-info.ts";
import { providerTraits } from "../../../providers/traits.ts";
import { readIfPresent, writeAtomically } from "../../../system/files.ts";
import { homeAt } from "../../../system/home.ts";
import { connectFor } from "../../connect.ts";
import { fileError } from "../../input/file.ts";
import { exportLines, type Formatted, print } from "../../output/output.ts";

const heading = "# Written by `keelson juju-env`.\n";

/** Juju keeps all its controllers in these files, so they go in a directory of their own, and never over Juju's. */
export async function jujuEnv(cluster: string, options: Formatted & { dir?: string }): Promise<void> {
  const { client, credentials } = await connectFor(cluster);
  const [{ status }, { addresses, uuid }, me] = await Promise.all([
    client.call("Clusters.Status", { cluster }),
    client.call("Keelson.Info", {}),
    client.call("Users.Me", {}),
  ]);
  const directory = resolve(options.dir ?? join(homeAt().directory, "juju", cluster));
  const pathOf = (name: string): string => join(directory, `${name}.yaml`);
  const foreign = ["controllers", "accounts", "models"]
    .map(pathOf)
    .find((path) => readIfPresent(path)?.startsWith(heading) === false);
  if (foreign) throw new KeelsonError("refused", `${foreign} is not Keelson's`, "Choose another --dir.");
  const endpoints = [...new Set([credentials.url, ...addresses])].map((url) => new URL(url).host);
  const model = `admin/${cluster}`;
  const type = status && !providerTraits(status.provider).hasMachines ? "caas" : "iaas";
  const files = {
    controllers: {
      uuid,
      "api-endpoints": endpoints,
      "ca-cert": credentials.ca,
      cloud: status?.provider,
      "agent-version": jujuVersion,
    },
    accounts: {
      user: me.name,
      password: (await client.call("Users.Token", {})).token,
      "last-known-access": me.superuser ? "superuser" : "login",
    },
    models: { models: { [model]: { uuid: status?.uuid, type, branch: "master" } }, "current-model": model },
  };
  for (const [name, keelson] of Object.entries(files)) {
    const content = { controllers: { keelson }, ...(name === "controllers" && { "current-controller": "keelson" }) };
    await writeAtomically(pathOf(name), heading + toYaml(content)).catch((error: unknown) => {
      throw fileError("write", directory, error);
    });
  }
  // python-libjuju does not start without a jar of cookies, though Keelson sets none.
  const jar = join(directory, "cookies/keelson.json");
  if (readIfPresent(jar) === undefined) await writeAtomically(jar, "[]\n");
  await print(options, { JUJU_DATA: directory }, () => exportLines({ JUJU_DATA: directory }));
}
