/** The stores on this machine. A directory is made only once, and is erased only on the controller's order. */
import { dirname } from "node:path";
import { messageOf } from "../../basics/errors.ts";
import { formatSize } from "../../basics/size.ts";
import { machinePaths } from "../../host/paths.ts";
import type { System } from "../../host/system.ts";
import type { UnitStatus } from "../../model/state/entities.ts";
import { directoryNameOf } from "../../model/views/stores.ts";
import type { StoreView, Surroundings } from "../../model/views/view.ts";
import { Mutex } from "../../system/concurrency.ts";
import type { Logger } from "../../system/logger.ts";
import type { Turn, TurnResult } from "../driver.ts";
import { directoryOf, Mounts } from "./mounts.ts";

const retryInterval = 5000;

function lossOf({ unit, surroundings }: Turn, id: string): UnitStatus {
  const { cluster, machine } = surroundings;
  return {
    kind: "blocked",
    message: `the data of the store ${id} is gone`,
    hint: `Move a copy to ${directoryOf(id)} on ${machine}. To go on without the data, run \`keelson resolve ${cluster} ${unit.name}\`.`,
  };
}

/** No hook or action runs on a unit that lacks a store. */
function heldUpBy({ unit }: Turn, status: UnitStatus): TurnResult {
  const waiting = unit.guest?.action;
  if (waiting && status.kind === "blocked") {
    const action = { id: waiting.id, state: "failed", message: status.message } as const;
    return { commit: { unit: unit.name, action }, busy: true, retryIn: 0 };
  }
  const busy = status.kind !== "blocked";
  return { commit: { unit: unit.name, status, healthy: false }, busy, retryIn: retryInterval };
}

export class Stores {
  private readonly mounts: Mounts;
  private readonly mutex = new Mutex();
  private cancelRetry?: () => void;

  constructor(
    private readonly system: System,
    private readonly logger: Logger,
  ) {
    this.mounts = new Mounts(system);
  }

  /** Has the unit's stores in place. Returns the result of the pass if its charm must not run now. */
  async attach(turn: Turn): Promise<TurnResult | undefined> {
    const { name: unit, life, guest } = turn.unit;
    if (!guest?.stores) return;
    const stores = Object.entries(guest.stores);
    const isWanted = ({ isLeaving }: StoreView): boolean => life === "alive" && !isLeaving;
    const obstacles: UnitStatus[] = [];
    const present: string[] = [];
    const lost: string[] = [];
    await this.mutex.run(async () => {
      // A store that has been released may still have the location that a new one is to take.
      for (const [id, { location }] of Object.entries(turn.surroundings.releasedStores ?? {}))
        await this.mounts.unmount(id, location);
      for (const [id, store] of stores.filter(([, each]) => each.isMade || isWanted(each))) {
        const obstacle = await this.place(turn, id, store);
        if (obstacle && isWanted(store)) obstacles.push(obstacle);
        if (obstacle) continue;
        const isThere = this.has(id);
        if (isThere && (!store.isMade || store.isLost)) present.push(id);
        if (!isThere && !store.isLost) lost.push(id);
        if (!isThere && isWanted(store)) obstacles.push(lossOf(turn, id));
      }
    });
    // The charm runs only on a view that knows each directory to have been made, so it never writes to one that would be
    // made again.
    if (present.length + lost.length > 0)
      return { commit: { unit, stores: { present, lost } }, busy: true, retryIn: 0 };
    return obstacles[0] && heldUpBy(turn, obstacles[0]);
  }

  /** Unmounts the stores that no unit has any longer, erases those that it is told to, and then tells of these. */
  release(released: Surroundings["releasedStores"], tell: (erased: string[]) => Promise<unknown>): void {
    this.cancelRetry?.();
    if (!released) return;
    const erased = Object.keys(released).filter((id) => released[id]?.erase);
    const run = async (): Promise<void> => {
      await this.mutex.run(async () => {
        for (const [id, { location }] of Object.entries(released)) await this.mounts.unmount(id, location);
      });
      for (const id of erased) await this.system.remove(directoryOf(id));
      // A call that is lost with its connection is made again for the next connection's first view.
      if (erased.length > 0) await tell(erased).catch(() => undefined);
    };
    run().catch((error: unknown) => {
      this.logger.warn({}, `could not release a store: ${messageOf(error)}`);
      this.cancelRetry?.();
      this.cancelRetry = this.system.clock.after(retryInterval, () => this.release(released, tell));
    });
  }

  private has(id: string): boolean {
    return this.system.list(machinePaths.stores).includes(directoryNameOf(id));
  }

  /** Returns what keeps the store from its location, if anything does. */
  private async place({ surroundings }: Turn, id: string, store: StoreView): Promise<UnitStatus | undefined> {
    const { location, isMade, isRestoring } = store;
    if (isRestoring) return { kind: "waiting", message: `waiting for the files of the store ${id} from the backup` };
    if (!this.mounts.hasLocation(id) && (await this.mounts.isOccupied(location))) {
      const hint = `The store would hide what is there. Move that away on ${surroundings.machine}, and the unit goes on.`;
      return { kind: "blocked", message: `the store ${id} needs ${location}, which is in use`, hint };
    }
    const obstacle = isMade || this.has(id) ? undefined : await this.make(id, store);
    if (obstacle) return obstacle;
    // Were a power cut to take the directory after it has been reported, its store would be lost.
    if (!isMade) await this.system.run(["sync", machinePaths.stores, dirname(machinePaths.stores)]);
    await this.mounts.mount(id, store);
  }

  private async make(id: string, { size }: StoreView): Promise<UnitStatus | undefined> {
    const { system } = this;
    await system.run(["mkdir", "--parents", "--mode=0700", machinePaths.stores]);
    if (size !== undefined) {
      const { stdout } = await system.run(["df", "--block-size=1", "--output=avail", machinePaths.stores]);
      const free = Number(stdout.split("\n")[1]);
      if (free < size) {
        const message = `the store ${id} asks for ${formatSize(size)}, and the machine's disk has less free`;
        const hint = `Make room for ${machinePaths.stores}, or ask for less in the application's \`storage\`.`;
        return { kind: "blocked", message, hint };
      }
    }
    await system.run(["mkdir", "--mode=0755", directoryOf(id)]);
  }
}
