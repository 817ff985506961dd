/** Gets images out of the user's Docker or Podman, through its own command, so that its own settings apply. */
import { type ChildProcessByStdio, spawn } from "node:child_process";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { KeelsonError } from "../../../basics/errors.ts";
import { quote } from "../../../basics/suggest.ts";
import { findProgram } from "../../../system/files.ts";
import { type Account, sudoCaller } from "../../sudo.ts";

export type ToolName = "docker" | "podman";

interface Tool {
  readonly program: ToolName;
  /** Under sudo, a rootless Docker or Podman has its images in this account. */
  readonly account?: Account;
}

export interface SavedImages {
  /** This names the program that gave them. */
  readonly source: string;
  readonly archive: AsyncIterable<Uint8Array>;
  /** The archive is about this large. Layers that several images share are counted for each. */
  readonly bytes: number;
}

export const isImageName = (word: string): boolean => /^[a-zA-Z0-9][\w./:@-]{0,499}$/.test(word);

/** Given no tag, `docker save` would take every tag of the repository. */
const withTag = (name: string): string => (/:[^/]+$/.test(name) ? name : `${name}:latest`);

const describe = ({ program, account }: Tool): string => (account ? `${account.name}'s ${program}` : program);

interface Started {
  readonly child: ChildProcessByStdio<null, Readable, Readable>;
  /** Resolves with the last that it said if it has failed, and with nothing if it has not. */
  readonly complaint: Promise<string | undefined>;
}

function start({ program, account }: Tool, args: readonly string[]): Started {
  const identity = account && {
    uid: account.uid,
    gid: account.gid,
    cwd: "/",
    env: { ...process.env, HOME: account.home, USER: account.name, XDG_RUNTIME_DIR: `/run/user/${account.uid}` },
  };
  const child = spawn(program, args, { ...identity, stdio: ["ignore", "pipe", "pipe"] });
  const ending = new Promise<number | string | null>((resolve) =>
    child.on("error", ({ message }) => resolve(message)).on("close", resolve),
  );
  const complaint = Promise.all([ending, text(child.stderr).catch(() => "")]).then(([code, said]) =>
    code === 0 ? undefined : said.trim().split("\n").at(-1) || `it ended with ${code ?? "a signal"}`,
  );
  return { child, complaint };
}

/** An archive that breaks off must not pass for a whole one. */
async function* save(tool: Tool, names: readonly string[]): AsyncGenerator<Uint8Array> {
  // Without this flag, Podman takes the later names for more tags of the first image.
  const flags = tool.program === "podman" ? ["--multi-image-archive"] : [];
  const { child, complaint } = start(tool, ["save", ...flags, ...names]);
  try {
    yield* child.stdout;
    const said = await complaint;
    if (said) throw new KeelsonError("failed", `${describe(tool)} could not save the images: ${said}`);
  } finally {
    child.kill();
  }
}

/** Asks Docker and then Podman, and takes the images from the first that has them all. */
export async function saveImages(given: readonly string[], only?: ToolName): Promise<SavedImages> {
  const names = given.map(withTag);
  const programs = (only ? [only] : (["docker", "podman"] as const)).filter((program) => findProgram(program));
  const account = await sudoCaller();
  const tools = programs.flatMap((program): Tool[] => (account ? [{ program, account }, { program }] : [{ program }]));
  const complaints: string[] = [];
  for (const tool of tools) {
    const { child, complaint } = start(tool, ["image", "inspect", "--format={{.Size}}", ...names]);
    const [sizes, said] = await Promise.all([text(child.stdout).catch(() => ""), complaint]);
    const bytes = sizes.split("\n").reduce((sum, size) => sum + (Number(size) || 0), 0);
    if (!said) return { source: describe(tool), archive: save(tool, names), bytes };
    complaints.push(`  ${describe(tool)}: ${said}`);
  }
  const what = given.map(quote).join(", ");
  if (tools.length === 0) {
    const lack = only ? `${only} is not installed` : "neither docker nor podman is installed";
    throw new KeelsonError("not-found", `${what} is no file, and ${lack}`, "Give the path of an image archive.");
  }
  const message = [`could not get ${what}:`, ...complaints].join("\n");
  throw new KeelsonError("not-found", message, "Build or pull each image first, or give the path of an archive.");
}
