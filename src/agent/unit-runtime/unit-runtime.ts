import type { Readable } from "node:stream";
import type { System } from "../../host/system.ts";
import type { Outfitter } from "../../host/ubuntu/outfitter.ts";
import type { Blob } from "../../model/state/entities.ts";
import type { Mutex } from "../../system/concurrency.ts";
import type { Logger } from "../../system/logger.ts";
import type { CommandQueue } from "./commands.ts";
import type { UnitLog } from "./output.ts";
import type { UnitDirectory } from "./unit-directory.ts";

export interface UserCharmOptions {
  readonly system: System;
  readonly logger: Logger;
  download(blob: Blob): Promise<Readable>;
  /** This directory holds another for each unit. */
  readonly root: string;
  readonly hookTools: string;
  readonly jujuHome: string;
  /** A machine has one. An operator's pod has what its image has. */
  readonly outfitter?: Outfitter;
  /** These links lead to `juju-exec`, from where charms expect it. */
  readonly execLinks?: readonly string[];
  /** The agent's own bundle, which can also run a charm. */
  readonly program: string;
  /** How long a charm may hang. Without it, each kind of charm has its own limit. */
  readonly patience?: number;
}

/** What a driver has for one unit. */
export interface UnitRuntime extends UserCharmOptions {
  readonly directory: UnitDirectory;
  /** Juju's charms expect one hook at a time on a machine. */
  readonly hookLock: Mutex;
  readonly log: UnitLog;
  readonly commands: CommandQueue;
}
