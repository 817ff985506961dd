/** Today's clients of Magnum's API. Each is obtained once, while there is still an uplink, and kept in the cache. */
import { existsSync } from "node:fs";
import { copyFile, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { run } from "../../../src/system/processes/run.ts";
import { goBuild, writeModule } from "../../mirror/go.ts";
import { makeOnce } from "../../mirror/make-once.ts";
import { programPath } from "../../mirror/places.ts";
import { toolCache } from "../../support/tool-cache.ts";

const tofuVersion = "1.11.5";
export const providerVersion = "3.4.0";
const providerModule = "github.com/terraform-provider-openstack/terraform-provider-openstack/v3";
const magnumClientVersion = "5.0.0";

export const tofu = programPath("tofu", tofuVersion);
export const tofuProvider = programPath("terraform-provider-openstack", providerVersion);
/** The `bin` of a Python environment with the `openstack` command, its plug-in for Magnum, and openstacksdk. */
export const pythonClients = join(toolCache, `magnum-client-${magnumClientVersion}`, "bin");

export async function obtainTofu() {
  await makeOnce(tofu, async (output) => {
    console.error(`setup: downloading OpenTofu ${tofuVersion} from conda-forge`);
    const prefix = join(dirname(output), "environment");
    const flags = ["--yes", "--no-deps", "--override-channels", "--channel=conda-forge", `--prefix=${prefix}`];
    await run(["micromamba", "create", ...flags, `opentofu==${tofuVersion}`], { timeout: 0 });
    await copyFile(join(prefix, "bin/tofu"), output);
    await run(["micromamba", "env", "remove", "--yes", `--prefix=${prefix}`], { mayFail: true });
  });
}

export async function buildTofuProvider() {
  await makeOnce(tofuProvider, async (output) => {
    console.error(`setup: building the OpenStack provider ${providerVersion} from its Go module, which takes minutes`);
    const program = { package: providerModule };
    const project = { modules: { [providerModule]: providerVersion }, programs: [program] };
    const module = await mkdtemp(join(tmpdir(), "keelson-module-"));
    try {
      await writeModule(module, [project]);
      await goBuild(module, project, program, output);
    } finally {
      await rm(module, { recursive: true });
    }
  });
}

/** A Python environment cannot be moved once it is made, so a file in it says that it is whole. */
export async function installPythonClients() {
  const environment = dirname(pythonClients);
  const stamp = join(environment, "complete");
  if (existsSync(stamp)) return;
  console.error(`setup: installing python-magnumclient ${magnumClientVersion} with pip into ${environment}`);
  await run(["/usr/bin/python3", "-m", "venv", "--clear", environment], { timeout: 0 });
  const packages = [`python-magnumclient==${magnumClientVersion}`, "python-openstackclient", "openstacksdk"];
  await run([join(pythonClients, "pip"), "install", "--quiet", ...packages], { timeout: 0 });
  await writeFile(stamp, "");
}
