/** The Go toolchain, and the modules that are generated to build other projects' programs in. */
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { hostArchitecture } from "../../src/artifacts/catalog.ts";
import { run } from "../../src/system/processes/run.ts";
import { succeed } from "../support/site.ts";
import { makeOnce } from "./make-once.ts";
import { mirrorDirectory } from "./places.ts";

/** The newest containerd asks for this much. */
const oldestGo = "1.26.6";
const fallbackGo = "1.27.3";

const environment = { GOFLAGS: "-mod=mod -buildvcs=false", GOWORK: "off", GOTOOLCHAIN: "local", CGO_ENABLED: "0" };

/** Every build has the same flags, so that all of them share what they compile. */
const compilerFlags = ["-trimpath", "-gcflags=all=-dwarf=false"];

/** Returns the paths of the module's `Dir` and `GoMod`. */
async function download(program, module) {
  const { stdout } = await run([program, "mod", "download", "-json", module], {
    cwd: tmpdir(),
    env: environment,
    timeout: 0,
    mayFail: true,
  });
  const answer = JSON.parse(stdout);
  if (answer.Error) throw new Error(`could not download the Go module ${answer.Error}`);
  return answer;
}

/** A distribution's Go may be too old even to switch toolchains, but any Go can download a newer one as a module. */
async function findGo() {
  const { stdout } = await run(["go", "env", "GOVERSION"], { env: environment });
  if (stdout.trim().localeCompare(`go${oldestGo}`, "en", { numeric: true }) >= 0) return "go";
  const root = join(mirrorDirectory, `go${fallbackGo}`);
  await makeOnce(root, async (output) => {
    console.error(`setup: downloading Go ${fallbackGo} into ${root}`);
    const { Dir } = await download("go", `golang.org/toolchain@v0.0.1-go${fallbackGo}.linux-${hostArchitecture()}`);
    await run(["cp", "--recursive", "--no-preserve=mode", Dir, output], { timeout: 0 });
    // A module's files come without the right to execute them.
    await run(["chmod", "--recursive", "+x", join(output, "bin"), join(output, "pkg/tool")]);
  });
  return join(root, "bin/go");
}

/** The environment for a program that runs `go` itself. */
export async function goEnvironment() {
  const program = await findGo();
  const PATH = program === "go" ? process.env.PATH : `${dirname(program)}:${process.env.PATH}`;
  return { ...process.env, ...environment, PATH };
}

async function go(directory, args, env = {}) {
  // The compiler is quicker when it collects its garbage less often.
  const settings = { ...process.env, ...environment, GOGC: "800", GOMEMLIMIT: "3GiB", ...env };
  // Unlike `run`, this keeps the build in its caller's session, and so at that session's priority.
  await succeed([await findGo(), ...args], { cwd: directory, env: settings });
}

/** Kubernetes names the modules of its own tree at v0.0.0. Each is published by itself, as v0.<minor>.<patch>. */
async function stagingReplacements(version) {
  const { GoMod } = await download(await findGo(), `k8s.io/kubernetes@v${version}`);
  const staged = (await readFile(GoMod, "utf8")).matchAll(/^\s*(\S+) => \.\/staging\//gm);
  return Array.from(staged, ([, path]) => `replace ${path} => ${path} v${version.replace(/^1/, "0")}`);
}

/**
 * Writes a module that builds all of these projects, and settles its requirements. One that came in later would change
 * the versions of shared dependencies, and everything would be compiled again.
 */
export async function writeModule(directory, projects) {
  const lines = ["module keelson.test/programs", "go 1.26.0"];
  await mkdir(directory, { recursive: true });
  for (const { modules, files = {} } of projects) {
    for (const [path, version] of Object.entries(modules)) {
      lines.push(`require ${path} v${version}`);
      if (path === "k8s.io/kubernetes") lines.push(...(await stagingReplacements(version)));
    }
    for (const [path, content] of Object.entries(files)) {
      await mkdir(dirname(join(directory, path)), { recursive: true });
      await writeFile(join(directory, path), content);
    }
  }
  await writeFile(join(directory, "go.mod"), `${lines.join("\n")}\n`);
  const packages = projects.flatMap(({ programs }) => programs.map((program) => program.package));
  await go(directory, ["list", "-deps", ...packages]);
}

/** Builds one of the project's programs, in a module that has the project. */
export async function goBuild(directory, project, program, output) {
  const { stamps = {}, tags = [], needsC = false } = project;
  const linkerFlags = ["-s", "-w", ...Object.entries(stamps).map(([name, value]) => `-X ${name}=${value}`)];
  if (needsC) linkerFlags.push("-linkmode external", "-extldflags -static");
  const verb = program.isTest ? ["test", "-c", "-vet=off"] : ["build"];
  const flags = [...compilerFlags, `-ldflags=${linkerFlags.join(" ")}`, `-tags=${tags.join(",")}`, "-o", output];
  await go(directory, [...verb, ...flags, program.package], { CGO_ENABLED: needsC ? "1" : "0" });
}
