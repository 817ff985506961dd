/** What may follow from running a Juju charm on another system than it was built for. */

import { providerTraits } from "../../providers/traits.ts";
import type { Spec } from "../../spec/spec.ts";
import type { CharmMeta } from "../charm-meta/charm-meta.ts";
import type { Machine } from "../state/entities.ts";
import type { State } from "../state/state.ts";
import { defaultGroupOf } from "./user-applications.ts";

type System = NonNullable<Machine["system"]>;

const releases = [
  { name: "ubuntu", version: "14.04", series: "trusty", python: "3.4" },
  { name: "ubuntu", version: "16.04", series: "xenial", python: "3.5" },
  { name: "ubuntu", version: "18.04", series: "bionic", python: "3.6" },
  { name: "ubuntu", version: "20.04", series: "focal", python: "3.8" },
  { name: "ubuntu", version: "22.04", series: "jammy", python: "3.10" },
  { name: "ubuntu", version: "24.04", series: "noble", python: "3.12" },
  { name: "ubuntu", version: "26.04", series: "resolute", python: "3.14" },
  { name: "debian", version: "12", series: "bookworm", python: "3.11" },
  { name: "debian", version: "13", series: "trixie", python: "3.13" },
] as const;

const isSame = (a: System, b: System): boolean => a.name === b.name && a.version === b.version;
const spell = ({ name, version }: System): string =>
  `${name.replace(/^./, (initial) => initial.toUpperCase())} ${version}`.trim();
const listed = (words: readonly string[], joint: string): string => [...new Set(words)].join(` ${joint} `);

/** The manifest decides. A series that is no long-term release is passed over. */
function systemsOf({ bases = [], series = [] }: CharmMeta): System[] {
  if (bases.length > 0) return bases.map(({ name, channel }) => ({ name, version: channel.split("/")[0] ?? "" }));
  return releases.filter((release) => series.includes(release.series));
}

function consequences(built: readonly System[], system: System): string {
  if (built.some(({ name }) => name === system.name)) return "Its packages have other versions there, or are gone.";
  if (system.name !== "debian" && system.name !== "ubuntu") return "It fails there if it uses apt, snaps or PPAs.";
  const sources = system.name === "debian" ? ", and it fails if it needs a snap or a PPA" : "";
  return `Its packages may have other names or versions there${sources}.`;
}

function pythonWarning(name: string, { python }: CharmMeta, system: System): string[] {
  const own = releases.find((release) => isSame(release, system))?.python;
  if (!python || python.compiled.length === 0 || python.version === own) return [];
  const contrast = own ? `, and ${spell(system)} has ${own}` : "";
  return [
    `${name} has code that is compiled for Python ${python.version} (${python.compiled.join(", ")})${contrast}. ` +
      `Hooks that use it fail, unless the machines have \`python${python.version}\` in their PATH.`,
  ];
}

function architectureWarning(name: string, { bases = [] }: CharmMeta, machines: readonly Machine[]): string[] {
  const built = bases.flatMap(({ architectures }) => architectures);
  const others = machines.flatMap(({ architecture }) =>
    architecture && !built.includes(architecture) ? architecture : [],
  );
  if (built.length === 0 || built.includes("all") || others.length === 0) return [];
  return [
    `${name} is built for ${listed(built, "or")}, so nothing that it has compiled runs on ${listed(others, "or")}.`,
  ];
}

/** A subordinate may be related to anything, so it is held against every machine. */
export function baseWarnings(state: Pick<State, "all">, spec: Spec, name: string, meta: CharmMeta): string[] {
  const built = systemsOf(meta);
  const { hasMachines, machineSystem } = providerTraits(spec.provider.type);
  if (meta.platform || !hasMachines) return [];
  const group = spec.applications?.[name]?.to ?? defaultGroupOf(spec);
  const machines = state.all("machine").filter((machine) => meta.subordinate || machine.group === group);
  const known = machines.flatMap(({ system }) => system ?? []);
  const systems = known.length === 0 && machineSystem ? [machineSystem] : known;
  const opening = `${name} is built for ${listed(built.map(spell), "or")}`;
  if (systems.length === 0)
    return built.length > 0 ? [`${opening}, and may fail on machines that turn out to run anything else.`] : [];

  const others = systems.filter((system) => !built.some((each) => isSame(each, system)));
  const warnings = others.flatMap((system) => [
    ...(built.length > 0 ? [`${opening}, and will run on ${spell(system)}. ${consequences(built, system)}`] : []),
    ...pythonWarning(name, meta, system),
  ]);
  return [...new Set(warnings), ...architectureWarning(name, meta, machines)];
}
