/** What the cloud's operator offers. Every name exists, unless it starts with `no-such-` or has been retired. */
import { createHash } from "node:crypto";

const flavors = {
  small: { vcpus: 1, ram: 2048, disk: 20 },
  large: { vcpus: 4, ram: 8192, disk: 40 },
  diskless: { vcpus: 1, ram: 2048, disk: 0 },
};

export class Inventory {
  zones: string[];
  /** Cinder has zones of its own. */
  volumeZones: string[];
  /** The first is the default. */
  balancerProviders: string[];
  private states: Map<string, "retired" | "hidden" | "deactivated">;

  constructor() {
    this.reset();
  }

  reset() {
    this.zones = ["nova", "east"];
    this.volumeZones = ["nova"];
    this.balancerProviders = ["amphora", "ovn"];
    this.states = new Map();
  }

  retire(kind: "image" | "flavor" | "keypair", name) {
    this.states.set(`${kind} ${name}`, "retired");
    if (kind === "image") this.states.set(`image ${this.imageId(name)}`, "retired");
  }

  /** Glance leaves a hidden image out of its lists, so only its id still finds it. */
  hideImage(name) {
    this.states.set(`image ${name}`, "hidden");
  }

  deactivateImage(name) {
    for (const key of [name, this.imageId(name)]) this.states.set(`image ${key}`, "deactivated");
  }

  imageId(name) {
    const digits = createHash("md5").update(name).digest("hex");
    return digits.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  }

  /** A flavor of any other name is the size of `small`. Servers keep their size when it is retired. */
  sizeOf(flavor) {
    return flavors[flavor] ?? flavors.small;
  }

  /** The flavors that Nova lists. */
  get flavorNames() {
    return Object.keys(flavors).filter((name) => this.find("flavor", name));
  }

  find(kind, name) {
    const state = this.states.get(`${kind} ${name}`);
    if (name.startsWith("no-such-") || state === "retired" || state === "hidden") return undefined;
    return { name, status: state ?? "active", ...(kind === "flavor" && this.sizeOf(name)) };
  }

  hasPortSecurity(network) {
    return network !== "unsecured";
  }
}
