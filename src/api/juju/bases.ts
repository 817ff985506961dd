/** What Juju calls a base: an operating system and its release. */
import type { Machine } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";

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

/** python-libjuju turns the base that `Application.Get` gives into a series, and throws for one that is not Ubuntu's. */
export const withSeries = (base: Base): Base =>
  base.name === "ubuntu" ? base : { name: "ubuntu", channel: "22.04/stable" };
