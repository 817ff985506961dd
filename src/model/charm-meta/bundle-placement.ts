/** Lays the machines that a bundle imagines over those that a cluster has, so that what it keeps apart stays apart. */
import { KeelsonError } from "../../basics/errors.ts";
import { byName, plural } from "../../basics/names.ts";
import { quote } from "../../basics/suggest.ts";

/** The cluster that a bundle is deployed to. */
export interface Site {
  /** This gives the machines of each node group, oldest first. */
  readonly groups: ReadonlyMap<string, readonly string[]>;
  readonly defaultGroup: string;
}

export interface Wish {
  readonly units: number;
  readonly to: readonly string[];
}

export interface Placement {
  readonly to?: string;
  readonly machines?: readonly string[];
}

export interface Layout {
  readonly placements: ReadonlyMap<string, Placement>;
  /** The `to` of these applications means nothing here. */
  readonly ignored: readonly string[];
  readonly notes: readonly string[];
}

/** One of the bundle's machines. They are counted in each group. */
interface Slot {
  readonly group: string;
  readonly index: number;
}

const container = /^(lxd|lxc|kvm)(:|$)/;
const targetOf = (directive: string): string => directive.replace(container, "") || "new";

class Slots {
  readonly counts = new Map<string, number>();
  private readonly declared = new Map<string, Slot>();
  private readonly placed = new Map<string, Slot[]>();
  private readonly underWay = new Set<string>();

  constructor(
    private readonly wishes: ReadonlyMap<string, Wish>,
    machines: readonly string[],
    private readonly site: Site,
  ) {
    for (const id of machines.toSorted(byName)) this.declared.set(id, this.fresh(site.defaultGroup));
  }

  /** Returns a slot for each unit. As in Juju, the last directive stands for the units that have none. */
  of(application: string): Slot[] {
    const known = this.placed.get(application);
    if (known) return known;
    if (this.underWay.has(application))
      throw new KeelsonError("invalid", `applications.${application}.to leads in a circle back to itself`);
    this.underWay.add(application);
    const { units = 0, to = [] } = this.wishes.get(application) ?? {};
    const lastUnits = new Map<string, number>();
    const slots = Array.from({ length: units }, (_, unit) =>
      this.slotFor(application, targetOf(to[unit] ?? to.at(-1) ?? "new"), lastUnits),
    );
    this.placed.set(application, slots);
    return slots;
  }

  private fresh(group: string): Slot {
    const index = this.counts.get(group) ?? 0;
    this.counts.set(group, index + 1);
    return { group, index };
  }

  private slotFor(application: string, target: string, lastUnits: Map<string, number>): Slot {
    if (target === "new") return this.fresh(this.site.defaultGroup);
    if (this.site.groups.has(target)) return this.fresh(target);
    const refusal = (what: string): KeelsonError =>
      new KeelsonError("invalid", `applications.${application}.to names ${quote(target)}, ${what}`);
    if (/^\d+$/.test(target)) {
      const slot = this.declared.get(target);
      if (!slot) throw refusal("which is not among the bundle's `machines`");
      return slot;
    }
    const [other = "", number] = target.split("/");
    const unit = number === undefined ? (lastUnits.get(other) ?? -1) + 1 : Number(number);
    lastUnits.set(other, unit);
    const slots = this.of(other);
    if (number !== undefined && !slots[unit]) throw refusal("a unit that the bundle does not have");
    return slots[unit] ?? this.fresh(slots[0]?.group ?? this.site.defaultGroup);
  }
}

function placementOf(application: string, slots: readonly Slot[], site: Site): Placement {
  const [group, another] = new Set(slots.map((slot) => slot.group));
  if (another)
    throw new KeelsonError(
      "invalid",
      `applications.${application}.to leads to both ${group} and ${another}`,
      "An application runs on one node group.",
    );
  const names = site.groups.get(group ?? "") ?? [];
  const machines = [...new Set(slots.flatMap(({ index }) => names[index % names.length] ?? []))];
  return { to: group === site.defaultGroup ? undefined : group, machines: machines.length > 0 ? machines : undefined };
}

/** `machines` are the ids that the bundle declares. A bundle that names no machine or unit leaves the choice to Keelson. */
export function layOut(given: ReadonlyMap<string, Wish>, machines: readonly string[], site: Site): Layout {
  const isKnown = (target: string): boolean =>
    /^(new|\d+)$/.test(target) || site.groups.has(target) || given.has(target.replace(/\/\d+$/, ""));
  const ignored = [...given].flatMap(([name, { to }]) => (to.map(targetOf).every(isKnown) ? [] : name));
  const wishes = new Map([...given].map(([name, wish]) => [name, ignored.includes(name) ? { ...wish, to: [] } : wish]));
  const directives = [...wishes.values()].flatMap(({ to }) => to);
  // Juju lets a bundle use machine 0 without declaring it.
  const usesFirst = directives.some((directive) => targetOf(directive) === "0");
  const slots = new Slots(wishes, [...new Set([...machines, ...(usesFirst ? ["0"] : [])])], site);
  const namesMachines = directives.some((directive) => !site.groups.has(directive));
  const placements = new Map<string, Placement>();
  for (const [name, { to }] of wishes) {
    const placement = placementOf(name, slots.of(name), site);
    const group = to.find((directive) => site.groups.has(directive)) ?? placement.to;
    placements.set(name, { to: group, machines: namesMachines ? placement.machines : undefined });
  }
  const crowded = [...slots.counts].flatMap(([group, count]) => {
    const room = site.groups.get(group)?.length ?? 0;
    if (!namesMachines || count <= room) return [];
    return `the bundle asks for ${plural(count, "machine")} and ${group} has ${room}, so applications that it keeps apart share some`;
  });
  const hasContainers = directives.some((directive) => container.test(directive));
  const notes = hasContainers ? ["units that the bundle puts in containers run on the machines themselves"] : [];
  return { placements, ignored, notes: [...crowded, ...notes] };
}
