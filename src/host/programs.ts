/** The programs and other files that the controller supplies to a machine. */

import { basename } from "node:path";
import type { Blob } from "../model/state/entities.ts";
import type { Surroundings } from "../model/views/view.ts";
import { memoize } from "../system/memoize.ts";
import { agentArtifacts, artifactDirectory, artifactPath, machinePaths } from "./paths.ts";
import { readTrial } from "./services/fallback.ts";
import type { Supervision } from "./services/supervision.ts";
import type { System } from "./system.ts";

/** Returns the names of the directories of all that a view lists, or none if the view is incomplete. */
const listedIn = memoize(({ artifacts, images }: Surroundings): ReadonlySet<string> => {
  if (!Object.values(agentArtifacts).every((id) => id in artifacts)) return new Set();
  const blobs = [...Object.values(artifacts), ...Object.values(images).map(({ blob }) => blob)];
  return new Set(blobs.map((blob) => basename(artifactDirectory(blob))));
});

export class Programs {
  private readonly installed = new Set<string>();
  /** The programs of services that keep failing: since when, and whether each has been read through since then. */
  private readonly suspects = new Map<string, { readonly since: number; isCleared: boolean }>();

  constructor(private readonly system: System) {}

  /** Installs a program unless it is there intact, and returns its path. */
  async ensure(id: string, blob: Blob, pass: Pick<Supervision, "event">, isPublic = false): Promise<string> {
    const path = artifactPath(id, blob);
    const suspect = this.suspects.get(path);
    const found = await this.system.install(blob, path, { thorough: suspect && !suspect.isCleared, isPublic });
    if (suspect) suspect.isCleared = true;
    if (found === "damaged") pass.event(`put back ${path}, which was damaged`);
    if (found === "missing" && this.installed.has(path)) pass.event(`put back ${path}, which had been removed`);
    this.installed.add(path);
    return path;
  }

  /** A failing disk changes a file and leaves its times alone, so a crash loop is the cue to read all of it. */
  suspect(command: readonly string[], since: number): void {
    for (const path of command.filter((word) => this.installed.has(word))) {
      if (this.suspects.get(path)?.since !== since) this.suspects.set(path, { since, isCleared: false });
    }
  }

  /**
   * The directories of the programs that the cluster no longer lists. A view that lacks even the agent is incomplete,
   * and gives none.
   */
  unlisted(surroundings: Surroundings): string[] {
    const listed = listedIn(surroundings);
    if (listed.size === 0) return [];
    const unlisted = this.system.list(machinePaths.artifacts).filter((name) => !listed.has(name));
    return unlisted.map((name) => `${machinePaths.artifacts}/${name}`);
  }

  /** Removes those of these directories that no service starts from, or may yet go back to. */
  async prune(directories: readonly string[]): Promise<void> {
    if (directories.length === 0) return;
    const users = this.users();
    for (const directory of directories) {
      if (users.some((text) => text.includes(directory))) continue;
      await this.system.remove(directory);
      for (const path of this.installed) if (path.startsWith(`${directory}/`)) this.installed.delete(path);
    }
  }

  /** The text of each unit and wrapper script that may name a program. */
  private users(): string[] {
    const { system } = this;
    const units = system.list(machinePaths.services).flatMap((name) => {
      const trial = readTrial(system, name);
      const previous = trial?.cameUpAt === undefined ? (trial?.previous ?? []) : [];
      return [system.read(`${machinePaths.units}/${name}.service`) ?? "", ...previous.map(({ content }) => content)];
    });
    const wrappers = [machinePaths.programs, machinePaths.cniPrograms].flatMap((directory) =>
      system.list(directory).map((name) => system.read(`${directory}/${name}`) ?? ""),
    );
    return [...units, ...wrappers];
  }
}
