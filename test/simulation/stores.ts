/** Stores on a simulated disk, which also watches that none is made twice or erased with no plan's having listed it. */
import { machinePaths } from "../../src/host/paths.ts";

const idAt = (path) => path.split(`${machinePaths.stores}/`)[1]?.replace(/-(?=\d+$)/, "/");

export class MachineStores {
  private readonly made = new Set();

  constructor(
    private readonly world,
    private readonly system,
  ) {
    const remove = system.remove.bind(system);
    system.remove = (path) => {
      const id = idAt(path);
      if (id && !world.kubernetes.confirmed.has(id)) world.violate(`the store ${id} was erased and never listed`);
      return remove(path);
    };
  }

  /** A fake disk has only files, so a directory is a file named `.` in it. */
  run([program, ...args]) {
    const id = program === "mkdir" && idAt(args.at(-1));
    if (!id) return;
    if (this.made.has(id)) this.world.violate(`the store ${id} was made again`);
    this.made.add(id);
    this.system.files.set(`${args.at(-1)}/.`, "");
  }

  list() {
    return this.system.list(machinePaths.stores).sort();
  }

  /** Takes a store's directory away, and returns a function that puts it back. */
  wipe(name) {
    const path = `${machinePaths.stores}/${name}/.`;
    this.system.files.delete(path);
    return () => this.system.files.set(path, "");
  }
}
