import type { Blob } from "../model/state/entities.ts";
import type { KeyPair } from "../pki/keys.ts";
import type { CommandResult, Host, HttpRequest, NetworkParts } from "../sdk/host.ts";
import type { Clock } from "../system/clock.ts";
import type { RunOptions } from "../system/processes/run.ts";
import type { Condition } from "../system/seal.ts";

export interface InstallOptions {
  /** The file is read through, though its seal is whole. */
  readonly thorough?: boolean;
  /** Every user may read and run it. By default only root may. */
  readonly isPublic?: boolean;
}

/** The primitives under `Host`. The agent has the real ones and tests have fakes; the logic above them is shared. */
export interface System extends Pick<Host, "read" | "list" | "remove" | "request" | "lookup"> {
  readonly clock: Clock;
  run(
    command: readonly string[],
    options?: Pick<RunOptions, "mayFail" | "timeout" | "env" | "input" | "signal">,
  ): Promise<CommandResult>;
  /** The permission bits, or nothing if there is no such file. */
  modeOf(path: string): number | undefined;
  /** The id of the user who owns a file, or nothing if there is no such file. */
  ownerOf(path: string): number | undefined;
  /** Writes a file atomically, and makes the directories above it. `owner` is a user's id. */
  write(path: string, content: string, mode: number, owner?: number): Promise<void>;
  /** Makes `path` a symbolic link to `target`, unless it is one already. */
  link(path: string, target: string): Promise<void>;
  /** Puts a blob at `path`, executable, unless it is there intact. Returns how it found it. */
  install(blob: Blob, path: string, options?: InstallOptions): Promise<Condition>;
  /** Names the parts that the kernel lacks. */
  missing(parts: NetworkParts): Promise<string[]>;
  generateKey(): KeyPair;
  /** Opens a streaming request, and returns a function that closes it. `onEnd` is not called after that. */
  stream(request: HttpRequest, onData: () => void, onEnd: () => void): () => void;
}
