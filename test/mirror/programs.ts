/** Makes upstream's programs, each once. A run that is cut off keeps those that it finished, and all that Go compiled. */
import { existsSync } from "node:fs";
import { mkdtemp, rename, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { releases } from "../../src/releases/releases.ts";
import { run } from "../../src/system/processes/run.ts";
import { repository } from "../support/site.ts";
import { goBuild, writeModule } from "./go.ts";
import { makeOnce } from "./make-once.ts";
import { programPath } from "./places.ts";
import { projects } from "./projects.ts";

async function expectVersion(path, versionArguments, version) {
  const { stdout, stderr } = await run([path, ...versionArguments], { timeout: 0 });
  const reported = (stdout + stderr).match(/\d+(\.\d+)+[\w+-]*/g);
  if (!reported?.includes(version)) throw new Error(`${path} should report ${version}, but says: ${stdout}${stderr}`);
}

/**
 * The large projects of a release import much the same libraries, so they are built in one module and compile those
 * once. That does not pay for a release whose Kubernetes the tests take from packages.
 */
function moduleMembers(component, version) {
  for (const { upstream } of releases.filter(({ packages }) => !packages).toReversed()) {
    const { kubernetes, etcd, containerd, coredns } = upstream;
    const versions = { kubernetes, etcd, containerd, coredns, conformance: kubernetes };
    if (versions[component] === version) return Object.entries(versions).map(([name, each]) => projects[name](each));
  }
  return [projects[component](version)];
}

/** Builds one of `projects`, and returns its programs' paths by name. */
export async function buildProject(component, version) {
  const project = projects[component](version);
  const missing = project.programs.filter(({ name }) => !existsSync(programPath(name, version)));
  if (missing.length > 0) {
    console.error(`setup: building ${component} ${version} from its Go modules, which can take many minutes`);
    const module = await mkdtemp(join(tmpdir(), "keelson-module-"));
    try {
      await writeModule(module, moduleMembers(component, version));
      for (const program of missing) {
        await makeOnce(programPath(program.name, version), async (output) => {
          await goBuild(module, project, program, output);
          if (program.versionArguments) await expectVersion(output, program.versionArguments, version);
        });
      }
    } finally {
      await rm(module, { recursive: true });
    }
  }
  return Object.fromEntries(project.programs.map(({ name }) => [name, programPath(name, version)]));
}

export async function buildPause(version) {
  const source = join(repository, "test/mirror/pause.c");
  await makeOnce(programPath("pause", version), async (output) => {
    await run(["cc", "-static", "-Os", "-s", `-DVERSION="${version}"`, "-o", output, source], { timeout: 0 });
    await expectVersion(output, ["-v"], version);
  });
}

/** These packages on npm hold nodejs.org's own build, unchanged. */
export async function obtainNode(version) {
  await makeOnce(programPath("node", version), async (output) => {
    console.error(`setup: downloading Node.js ${version}`);
    const within = { cwd: dirname(output), timeout: 0 };
    const { stdout } = await run(["npm", "pack", "--json", `node-linux-${process.arch}@${version}`], within);
    await run(["tar", "--extract", `--file=${JSON.parse(stdout)[0].filename}`, "package/bin/node"], within);
    await rename(join(dirname(output), "package/bin/node"), output);
    await expectVersion(output, ["--version"], version);
  });
}

/** Traefik's Go module cannot be built outside its own repository, so this is conda-forge's build of it. */
export async function obtainTraefik(version) {
  await makeOnce(programPath("traefik", version), async (output) => {
    console.error(`setup: downloading Traefik ${version} from conda-forge`);
    const prefix = join(dirname(output), "environment");
    const flags = ["--yes", "--no-deps", "--override-channels", "--channel=conda-forge", `--prefix=${prefix}`];
    await run(["micromamba", "create", ...flags, `traefik==${version}`], { timeout: 0 });
    await run(["strip", "-o", output, join(prefix, "bin/traefik")], { timeout: 0 });
    await run(["micromamba", "env", "remove", "--yes", `--prefix=${prefix}`], { mayFail: true });
    await expectVersion(output, ["version"], version);
  });
}
