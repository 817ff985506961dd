import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../../basics/errors.ts";
import { machinePaths } from "../../host/paths.ts";
import { Services } from "../../host/services/services.ts";
import type { Blob } from "../../model/state/entities.ts";
import { editionOf } from "../../model/views/resources.ts";
import type { UserCharmView } from "../../model/views/view.ts";
import { Mutex } from "../../system/concurrency.ts";
import type { Driver, Turn, TurnResult } from "../driver.ts";
import { Stores } from "../stores/stores.ts";
import { UnitLog } from "../unit-runtime/output.ts";
import { UnitDirectory } from "../unit-runtime/unit-directory.ts";
import type { UnitRuntime, UserCharmOptions } from "../unit-runtime/unit-runtime.ts";
import { sendable } from "./messages.ts";
import { SdkDriver } from "./sdk-driver.ts";

export const userCharmPaths: Pick<UserCharmOptions, "root" | "hookTools" | "jujuHome"> = {
  root: machinePaths.userCharms,
  hookTools: machinePaths.hookTools,
  jujuHome: machinePaths.jujuHome,
};

/** How users' code is put in place and run. The simulation has one that starts no process. */
export interface CharmRuntime {
  install(unitRuntime: UnitRuntime, archive: Blob): Promise<void>;
  driverOf(kind: UserCharmView["kind"], unitRuntime: UnitRuntime, wake: () => void): Promise<Driver>;
}

const inProcesses: CharmRuntime = {
  async install({ root, directory, download }, archive) {
    await mkdir(root, { recursive: true, mode: 0o711 });
    await directory.install(archive, download);
  },
  async driverOf(kind, unitRuntime, wake) {
    return kind === "sdk"
      ? new SdkDriver(unitRuntime, wake)
      : new (await import("../juju/driver.ts")).JujuDriver(unitRuntime);
  },
};

/** The units of users' charms on this machine. */
export class UserCharms {
  private readonly present = new Set<string>();
  private readonly hookLock = new Mutex();
  private readonly sweeper = new Mutex();
  private readonly services: Services;
  private needsSweep = true;
  readonly stores: Stores;

  constructor(
    private readonly options: UserCharmOptions,
    private readonly runtime = inProcesses,
  ) {
    this.services = new Services(options.system);
    this.stores = new Stores(options.system, options.logger);
  }

  driverFor(unit: string, wake: () => void): Driver {
    const { system, root, logger } = this.options;
    const name = unit.replace("/", "-");
    const directory = new UnitDirectory(join(root, name), system);
    const log = new UnitLog(system.clock, (line) => logger.info({ unit }, line));
    const unitRuntime = { ...this.options, directory, hookLock: this.hookLock, log };
    let running: { edition: string; driver: Driver } | undefined;
    this.present.add(name);
    return {
      pass: async (turn) => {
        const { guest } = turn.unit;
        if (!guest) throw new Error(`${unit} has no charm`);
        if (running?.edition !== editionOf(guest)) {
          running?.driver.close();
          running = undefined;
          await this.runtime.install(unitRuntime, guest.archive);
          const driver = await this.runtime.driverOf(guest.kind, unitRuntime, wake);
          running = { edition: editionOf(guest), driver };
        }
        return this.take(turn, running.driver, directory);
      },
      close: () => {
        running?.driver.close();
        this.present.delete(name);
        this.needsSweep = true;
        this.sweep();
      },
    };
  }

  /** Removes what is left of units that have gone, also of those that went while the agent was away. */
  sweep(): void {
    if (!this.needsSweep) return;
    this.needsSweep = false;
    const { system, root, logger } = this.options;
    const sweep = async (): Promise<void> => {
      for (const name of system.list(root)) {
        if (this.present.has(name)) continue;
        await this.removeServices(new UnitDirectory(join(root, name), system));
        await system.remove(join(root, name));
      }
    };
    this.sweeper.run(sweep).catch((error: unknown) => {
      this.needsSweep = true;
      logger.warn({}, `could not clean up after a unit: ${messageOf(error)}`);
    });
  }

  private async removeServices(directory: UnitDirectory): Promise<void> {
    for (const name of directory.services()) await this.services.remove(name);
  }

  private async take(turn: Turn, driver: Driver, directory: UnitDirectory): Promise<TurnResult> {
    const { name: unit, guest } = turn.unit;
    // An action runs at most once: one that is found running was cut short.
    if (guest?.action?.state === "running") {
      const action = {
        id: guest.action.id,
        state: "failed",
        message: "it was cut short. See the unit's log.",
      } as const;
      return { commit: { unit, action }, busy: true, retryIn: 0 };
    }
    const heldUp = await this.stores.attach(turn);
    if (heldUp) return heldUp;
    turn.signal.throwIfAborted();
    const result = await driver.pass({ ...turn, commit: async (commit) => turn.commit(sendable(commit)) });
    sendable(result.commit);
    if (result.commit.status?.kind === "terminated") await this.removeServices(directory);
    return result;
  }
}
