/** `scripts/isolated` runs this with its own arguments, while there is still an uplink. */
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { packagedMinorsOf } from "../mirror/needs.ts";
import { fromPackages } from "./releases.ts";
import { repository, succeed } from "./site.ts";

const command = process.argv.slice(2).filter((argument) => argument !== "--mirror");
const nodeGroups = { control: { role: "control-plane" } };
const directory = await mkdtemp(join(tmpdir(), "keelson-packages-"));
const file = join(directory, "cluster.yaml");
try {
  for (const version of packagedMinorsOf(command)) {
    console.error(`setup: also fetching Kubernetes ${version} from packages, for the few tests that ask for it`);
    await writeFile(file, JSON.stringify({ name: "packaged", version, nodeGroups }));
    await succeed([join(repository, "bin/keelson"), "fetch", file], { env: { ...process.env, ...fromPackages } });
  }
} finally {
  await rm(directory, { recursive: true });
}
