/** The base image, of Node.js and a shell with this machine's own libraries, and the operator's, which adds the agent. */
import type { Host } from "../../../sdk/index.ts";
import { imageConfig, layerFlags } from "./images.ts";

export interface OperatorImages {
  readonly operator: string;
  readonly base: string;
  /** The paths of the two programs. */
  readonly node: string;
  readonly agent: string;
}

type Tools = Pick<Host, "run" | "file">;

const shellTools = ["sh", "cat", "ls", "sleep", "env"];
const agentPath = "opt/keelson/agent.cjs";

async function librariesOf(host: Tools, programs: readonly string[]): Promise<string[]> {
  const { stdout } = await host.run(["ldd", ...programs]);
  const linked = [...new Set([...stdout.matchAll(/(\/\S+) \(0x/g)].map(([, path = ""]) => path))].sort();
  // An older C library loads these for each lookup of a name.
  const directory = linked.find((path) => /\/libc\.so/.test(path))?.replace(/[^/]+$/, "");
  const resolvers = ["nss_dns", "nss_files", "resolv"].map((name) => `${directory}lib${name}.so.2`);
  const found = await host.run(["ls", ...resolvers], { mayFail: true });
  return [...new Set([...linked, ...found.stdout.split("\n").filter(Boolean)])];
}

/** Links the files into a tree, and returns the digest of its archive. */
async function layer(
  host: Tools,
  root: string,
  files: readonly (readonly [to: string, from: string])[],
): Promise<string> {
  const script =
    'cd "$1"; shift; while [ $# != 0 ]; do mkdir -p "./$(dirname "$1")"; ln -sf "$2" "./$1"; shift 2; done';
  await host.run(["mkdir", "--parents", "--mode=1777", `${root}/tmp`]);
  await host.run(["sh", "-ec", `umask 022; ${script}`, "sh", root, ...files.flat()]);
  await host.run([
    "tar",
    "--create",
    `--file=${root}.tar`,
    ...layerFlags,
    "--sort=name",
    "--mode=a+rX",
    `--directory=${root}`,
    ".",
  ]);
  return (await host.run(["sha256sum", "--zero", `${root}.tar`])).stdout.slice(0, 64);
}

/** Writes the members of one archive with both images into `work`, and returns their names. */
export async function stageOperatorImages(host: Tools, work: string, images: OperatorImages): Promise<string[]> {
  const tools = shellTools.map((name) => `/bin/${name}`);
  const libraries = await librariesOf(host, [images.node, ...tools]);
  const base = await layer(host, `${work}/base`, [
    ["usr/local/bin/node", images.node],
    ...[...tools, ...libraries].map((path) => [path, path] as const),
  ]);
  const agent = await layer(host, `${work}/agent`, [[agentPath, images.agent]]);
  const directories = new Set(libraries.map((path) => path.replace(/\/[^/]+$/, "")));
  const Env = ["PATH=/usr/local/bin:/bin", `LD_LIBRARY_PATH=${[...directories].join(":")}`];
  const files = {
    "base.json": imageConfig({ Env, Cmd: ["node"] }, [base]),
    "operator.json": imageConfig({ Env, Entrypoint: ["node", "--max-semi-space-size=1", `/${agentPath}`, "operate"] }, [
      base,
      agent,
    ]),
    "manifest.json": [
      { Config: "base.json", RepoTags: [images.base], Layers: ["base.tar"] },
      { Config: "operator.json", RepoTags: [images.operator], Layers: ["base.tar", "agent.tar"] },
    ],
  };
  for (const [name, content] of Object.entries(files))
    await host.file({ path: `${work}/${name}`, content: JSON.stringify(content) });
  return [...Object.keys(files), "base.tar", "agent.tar"];
}
