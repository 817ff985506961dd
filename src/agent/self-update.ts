import { describeError, messageOf } from "../basics/errors.ts";
import { agentArtifacts, artifactPath, machinePaths } from "../host/paths.ts";
import type { System } from "../host/system.ts";
import type { Blob } from "../model/state/entities.ts";
import type { Surroundings } from "../model/views/view.ts";
import { backoff } from "../system/clock.ts";

/** A runtime and a bundle, or one fact about each. */
export type Parts<T> = Readonly<Record<keyof typeof agentArtifacts, T>>;

export interface SelfUpdateOptions {
  readonly system: Pick<System, "clock" | "install" | "link" | "run">;
  /** These are the paths of the files that this process runs from. */
  readonly running: Parts<string>;
  /** These are the flags that the agent's service gives the runtime. */
  readonly runtimeFlags: readonly string[];
  /** This ends the process, for systemd to start again. */
  restart(): void;
  /** This is called after each try that fails. */
  onFailure(message: string): void;
}

const partNames = ["runtime", "bundle"] as const;
const trialLimit = 120_000;

/**
 * Keeps the agent at the controller's version. New parts are linked only once they have run on this machine, so an agent
 * that cannot be replaced lives on to say why. The services that charms run are not its children, and carry on either way.
 */
export class SelfUpdate {
  private wanted: Parts<Blob | undefined> = { runtime: undefined, bundle: undefined };
  private isUpdating = false;
  private failures = 0;
  private cancelRetry?: () => void;

  constructor(private readonly options: SelfUpdateOptions) {}

  /** Returns true if this agent is being replaced. */
  follow({ artifacts }: Surroundings): boolean {
    const before = this.wanted;
    this.wanted = { runtime: artifacts[agentArtifacts.runtime], bundle: artifacts[agentArtifacts.bundle] };
    const hasChanged = partNames.some((part) => before[part]?.sha256 !== this.wanted[part]?.sha256);
    if (hasChanged && !this.isUpdating) this.start();
    return this.isUpdating || partNames.some((part) => this.replacementOf(part));
  }

  private replacementOf(part: keyof Parts<Blob>): Blob | undefined {
    const blob = this.wanted[part];
    // A blob's path always holds the start of its digest.
    return blob && !this.options.running[part].includes(blob.sha256.slice(0, 16)) ? blob : undefined;
  }

  private start(): void {
    const { system, restart, onFailure } = this.options;
    this.cancelRetry?.();
    const replacements = { runtime: this.replacementOf("runtime"), bundle: this.replacementOf("bundle") };
    if (!replacements.runtime && !replacements.bundle) return;
    this.isUpdating = true;
    this.replace(replacements).then(restart, (error: unknown) => {
      // The controller has gone back to these very parts, and a fresh start takes up the views that were passed over.
      if (!partNames.some((part) => this.replacementOf(part))) return restart();
      this.isUpdating = false;
      this.cancelRetry = system.clock.after(backoff(++this.failures, 1000, 60_000), () => this.start());
      onFailure(describeError(error));
    });
  }

  private async replace(replacements: Parts<Blob | undefined>): Promise<void> {
    const { system, running, runtimeFlags } = this.options;
    const paths = { ...running };
    for (const part of partNames) {
      const blob = replacements[part];
      if (!blob) continue;
      paths[part] = artifactPath(agentArtifacts[part], blob);
      await system.install(blob, paths[part]);
    }
    try {
      await system.run([paths.runtime, ...runtimeFlags, paths.bundle, "trial"], { timeout: trialLimit });
    } catch (error) {
      throw new Error(`its replacement does not run on this machine: ${messageOf(error)}`);
    }
    // A new runtime is likelier to run the old bundle than the other way round, should the power fail in between.
    if (replacements.runtime) await system.link(machinePaths.agentRuntime, paths.runtime);
    if (replacements.bundle) await system.link(machinePaths.agentBundle, paths.bundle);
  }
}
