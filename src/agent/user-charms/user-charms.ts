import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../../basics/errors.ts";
import { execLinks, machinePaths } from "../../host/paths.ts";
import { Services } from "../../host/services/services.ts";
import type { Blob, ShellCommand } from "../../model/state/entities.ts";
import { editionOf } from "../../model/views/resources.ts";
import type { ActionReport, ActionView, UserCharmView } from "../../model/views/view.ts";
import { Mutex } from "../../system/concurrency.ts";
import type { Driver, Turn, TurnResult } from "../driver.ts";
import type { ExecService } from "../juju/exec/server.ts";
import { Stores } from "../stores/stores.ts";
import { type CommandEnd, CommandQueue } from "../unit-runtime/commands.ts";
import { UnitLog } from "../unit-runtime/output.ts";
import { UnitDirectory } from "../unit-runtime/unit-directory.ts";
import type { UnitRuntime, UserCharmOptions } from "../unit-runtime/unit-runtime.ts";
import { MachineCommands } from "./machine-commands.ts";
import { sendable } from "./messages.ts";
import { SdkDriver } from "./sdk-driver.ts";

export const userCharmPaths: Pick<UserCharmOptions, "root" | "hookTools" | "jujuHome" | "execLinks"> = {
  root: machinePaths.userCharms,
  hookTools: machinePaths.hookTools,
  jujuHome: machinePaths.jujuHome,
  execLinks,
};

/** How users' code is put in place and run. The simulation has one that starts no process. */
export interface CharmRuntime {
  install(unitRuntime: UnitRuntime, archive: Blob): Promise<void>;
  driverOf(kind: UserCharmView["kind"], unitRuntime: UnitRuntime, wake: () => void): Promise<Driver>;
  /** Serves `juju-exec` on the machine. */
  serveExec(service: ExecService): Promise<void>;
  runOutsideContext(hookLock: Mutex, command: ShellCommand): Promise<CommandEnd>;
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
  serveExec: async (service) => (await import("../juju/exec/server.ts")).serveExec(service),
  runOutsideContext: async (...args) => (await import("../juju/exec/shell.ts")).runOutsideContext(...args),
};

/** The units of users' charms on this machine. */
export class UserCharms {
  private readonly present = new Set<string>();
  private readonly hookLock = new Mutex();
  private readonly sweeper = new Mutex();
  private readonly services: Services;
  private readonly queues = new Map<string, CommandQueue>();
  private readonly machineCommands: MachineCommands;
  private execServer?: Promise<void>;
  private needsSweep = true;
  readonly stores: Stores;

  constructor(
    private readonly options: UserCharmOptions,
    private readonly runtime = inProcesses,
  ) {
    this.services = new Services(options.system);
    this.stores = new Stores(options.system, options.logger);
    this.machineCommands = new MachineCommands((command) => runtime.runOutsideContext(this.hookLock, command));
  }

  driverFor(unit: string, wake: () => void): Driver {
    const { system, root, logger } = this.options;
    const name = unit.replace("/", "-");
    const directory = new UnitDirectory(join(root, name), system);
    const log = new UnitLog(system.clock, (line) => logger.info({ unit }, line));
    const commands = new CommandQueue(wake);
    const unitRuntime = { ...this.options, directory, hookLock: this.hookLock, log, commands };
    let running: { edition: string; driver: Driver } | undefined;
    this.present.add(name);
    return {
      pass: async (turn) => {
        const { guest } = turn.unit;
        if (!guest) throw new Error(`${unit} has no charm`);
        if (guest.kind === "juju") await this.offerExec(unit, commands);
        if (running?.edition !== editionOf(guest)) {
          running?.driver.close();
          running = undefined;
          await this.runtime.install(unitRuntime, guest.archive);
          const driver = await this.runtime.driverOf(guest.kind, unitRuntime, wake);
          running = { edition: editionOf(guest), driver };
        }
        return this.take(turn, running.driver, unitRuntime);
      },
      close: () => {
        running?.driver.close();
        commands.close();
        this.queues.delete(unit);
        this.present.delete(name);
        this.needsSweep = true;
        this.sweep();
      },
    };
  }

  /** Takes up the command that the view has for the machine itself. */
  runCommand(action: ActionView, report: (action: ActionReport) => Promise<unknown>): void {
    this.machineCommands.take(action, report).catch((error: unknown) => {
      this.options.logger.warn({}, `could not report on a command: ${messageOf(error)}`);
    });
  }

  /** Most charms never call `juju-exec`, so their hooks run even where it cannot be installed. */
  private offerExec(unit: string, commands: CommandQueue): Promise<void> {
    const { options, hookLock, queues } = this;
    queues.set(unit, commands);
    this.execServer ??= this.runtime.serveExec({ ...options, hookLock, queues }).catch((error: unknown) => {
      options.logger.warn({ unit }, `could not install juju-exec: ${messageOf(error)}`);
    });
    return this.execServer;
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

  private async take(turn: Turn, driver: Driver, { directory, commands }: UnitRuntime): Promise<TurnResult> {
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
    const result = await commands.during(() =>
      driver.pass({ ...turn, commit: async (commit) => turn.commit(sendable(commit)) }),
    );
    sendable(result.commit);
    if (result.commit.status?.kind === "terminated") await this.removeServices(directory);
    return result;
  }
}
