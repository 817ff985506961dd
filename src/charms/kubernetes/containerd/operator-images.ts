/** The base image, of Node.js and a shell with this machine's own libraries, and the operator's, which adds the agent. */
import { allDone, type Host, type Image, type Layer, shellLine } from "../../../sdk/index.ts";
import { stateDirectory } from "../../machine/user-images.ts";
import { importCommand, pin } from "./images.ts";

/** These are the paths of Node.js and of the agent's bundle, which is also the image builder. */
interface AgentPrograms {
  readonly node: string;
  readonly agent: string;
}

export interface OperatorImageNames {
  readonly operator: string;
  readonly base: string;
}

const shellTools = ["/bin/sh", "/bin/cat", "/bin/ls", "/bin/sleep", "/bin/env"];
const agentPath = "/opt/keelson/agent.cjs";

async function librariesOf(host: Pick<Host, "run">, programs: readonly string[]): Promise<string[]> {
  const { stdout } = await host.run(["ldd", ...programs]);
  const linked = [...new Set([...stdout.matchAll(/(\/\S+) \(0x/g)].map(([, path = ""]) => path))].sort();
  // An older C library loads these for each lookup of a name.
  const directory = linked.find((path) => /\/libc\.so/.test(path))?.replace(/[^/]+$/, "");
  const resolvers = ["nss_dns", "nss_files", "resolv"].map((name) => `${directory}lib${name}.so.2`);
  const found = await host.run(["ls", ...resolvers], { mayFail: true });
  return [...new Set([...linked, ...found.stdout.split("\n").filter(Boolean)])];
}

export async function operatorImagesFrom(
  host: Pick<Host, "run">,
  { node, agent }: AgentPrograms,
  names: OperatorImageNames,
): Promise<Image[]> {
  const libraries = await librariesOf(host, [node, ...shellTools]);
  const systemFiles = Object.fromEntries([...shellTools, ...libraries].map((path) => [path, path]));
  const baseLayer: Layer = { files: { ...systemFiles, "/usr/local/bin/node": node }, scratchDirectories: ["/tmp"] };
  const agentLayer: Layer = { files: { [agentPath]: agent } };
  const libraryDirectories = new Set(libraries.map((path) => path.replace(/\/[^/]+$/, "")));
  const Env = ["PATH=/usr/local/bin:/bin", `LD_LIBRARY_PATH=${[...libraryDirectories].join(":")}`];
  return [
    { name: names.base, layers: [baseLayer], config: { Env, Cmd: ["node"] } },
    {
      name: names.operator,
      layers: [baseLayer, agentLayer],
      config: { Env, Entrypoint: ["node", "--max-semi-space-size=1", agentPath, "operate"] },
    },
  ];
}

/** Builds them unless the node has them as they should be. Returns the path of their agent, which has its digest in it. */
export async function keepOperatorImages(
  host: Host,
  pinned: ReadonlySet<string>,
  names: OperatorImageNames,
): Promise<string> {
  const [node, agent] = await allDone([host.artifact("node"), host.artifact("keelson-agent")]);
  const marker = { path: `${stateDirectory}/operator`, content: node + agent };
  if (pinned.has(names.operator) && pinned.has(names.base) && host.read(marker.path) === marker.content) return agent;
  const images = await operatorImagesFrom(host, { node, agent }, names);
  const build = shellLine([node, agent, "build-images", JSON.stringify(images)]);
  await host.run(["sh", "-ec", `${build} | ${shellLine(importCommand)} -`]);
  for (const { name } of images) await pin(host, name);
  await host.file(marker);
  return agent;
}
