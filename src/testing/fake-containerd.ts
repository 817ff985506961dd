import type { CommandResult } from "../sdk/host.ts";

/** A model of `ctr images`. An archive is taken to hold whichever image is labelled after it has been imported. */
export class FakeContainerd {
  readonly images = new Set<string>();
  readonly pinned = new Set<string>();
  /** The path of each archive that was imported, in order. */
  readonly imports: string[] = [];

  remove(name: string): void {
    this.images.delete(name);
    this.pinned.delete(name);
  }

  /** Answers the commands that concern it, and nothing for the others. */
  run(command: readonly string[]): Partial<CommandResult> | undefined {
    if (!command.includes("ctr")) return;
    const [verb, subject = "", detail = ""] = command.slice(command.indexOf("images") + 1);
    if (verb === "list") return { stdout: [...(detail ? this.pinned : this.images)].join("\n") };
    if (verb === "import") this.imports.push(subject);
    if (verb === "label") {
      this.images.add(subject);
      if (detail.endsWith("=")) this.pinned.delete(subject);
      else this.pinned.add(subject);
    }
    return {};
  }
}
