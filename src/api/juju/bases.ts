/** What Juju calls a base: an operating system and its release. */
import { chooseBase } from "../../model/charm-meta/charm-origin.ts";
import type { Machine } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import { basesOfSeries } from "../../spec/settings/charmhub.ts";

export interface Base {
  readonly name: string;
  readonly channel: string;
}

/** Juju too leaves both empty where it does not know them. */
const unknown: Base = { name: "", channel: "" };

/** A machine's base is not known until the machine's agent has connected. */
export function baseOf(machine: Machine | undefined): Base {
  const { system } = machine ?? {};
  return system ? { name: system.name, channel: `${system.version || "latest"}/stable` } : unknown;
}

/** Juju has one base for an application, so it is that of the first of its machines whose base is known. */
export function baseOfApplication(state: State, application: string): Base {
  const machines = state.unitsOf(application).map((unit) => state.get("machine", unit.machine));
  return baseOf(machines.find((machine) => machine?.system));
}

/** Spells a base as in `debian@12`. */
export const spellBase = ({ name, channel }: Base): string => name && `${name}@${channel.split("/")[0]}`;

export function parseBase(text: string): Base {
  const [name = "", release] = text.split("@");
  return release ? { name, channel: `${release}/stable` } : unknown;
}

/** This is the base that an application's charm was built for, or else that of its machines. */
export function baseOfCharm(state: State, application: string): Base {
  const own = baseOfApplication(state, application);
  const { origin, meta } = state.get("charm", application) ?? {};
  const declared = origin?.base ?? chooseBase((meta?.bases ?? []).map(spellBase), { preferredBase: spellBase(own) });
  return declared ? parseBase(declared) : own;
}

/** python-libjuju turns the base that `Application.Get` gives into a series, and throws for one that is not Ubuntu's. */
export function ubuntuBaseOf(state: State, application: string): Base {
  const bases = [baseOfApplication(state, application), baseOfCharm(state, application)];
  return bases.find(({ name }) => name === "ubuntu") ?? parseBase("ubuntu@22.04");
}

/** Returns the base's name as a series, if it is one that python-libjuju knows. */
export const seriesOf = (base: string): string[] =>
  [...basesOfSeries].flatMap(([series, each]) => (each === base ? series : []));
