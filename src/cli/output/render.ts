/** Statuses, causes and plans as text. */
import { formatDuration } from "../../basics/duration.ts";
import { plural } from "../../basics/names.ts";
import { describeBackups } from "../../model/backup/schedule.ts";
import type { Change, Plan } from "../../model/plan/plan.ts";
import { installerName } from "../../model/state/installations.ts";
import {
  type ApplicationSummary,
  type ChecklistItem,
  type ClusterStatus,
  describeInstallation,
  type InstallationSummary,
  inWords,
  isAway,
  isHealthy,
  isUnderWay,
  type MachineSummary,
  type StoreSummary,
  speaksForItself,
  type UnitSummary,
  type UpgradeSummary,
  warningsIn,
} from "../../model/status/status.ts";
import type { Cause } from "../../model/status/why.ts";
import { describeListener } from "../../spec/sharing/ports.ts";
import { type Paint, printable } from "./output.ts";

const mostShown = 8;
const forHowLong = (since: string | null, now: number): string =>
  since ? ` (${formatDuration(now - Date.parse(since))})` : "";
const isFault = (state: string): boolean => isAway(state) || ["failed", "blocked", "error", "degraded"].includes(state);

export const standing = (state: string): string => (state === "failed" ? "has failed" : `is ${state}`);

export const engineIn = ({ engine, version = "" }: { engine: string; version?: string }): string =>
  `${engine} ${version}`.trim();

function mark(paint: Paint, state: string): string {
  if (["ready", "active", "running", "healthy"].includes(state)) return paint("green", "✔");
  if (state === "unknown") return paint("dim", "?");
  return isFault(state) ? paint("red", "✘") : paint("yellow", "…");
}

export function renderChecklist(items: readonly ChecklistItem[], paint: Paint, pending = "…"): string {
  return items
    .map(({ label, done }) => (done ? `${paint("green", "✔")} ${label}` : paint("dim", `${pending} ${label}`)))
    .join("  ");
}

function folded(names: readonly string[]): string {
  return names.length > 4 ? `${names[0]} … ${names.at(-1)}` : names.join(", ");
}

/** Renders a heading that counts the healthy items, and a line for each of the others. */
function section<T extends { name: string }>(
  title: string,
  items: readonly T[],
  isWell: (item: T) => boolean,
  word: string,
  all: boolean,
  line: (item: T) => string[],
  paint: Paint,
): string[] {
  const well = items.filter(isWell);
  const count = `${well.length}/${items.length} ${word}`;
  const head = `  ${well.length === items.length ? paint("green", "✔") : paint("yellow", "!")} ${title}  ${count}`;
  const names = all || well.length === 0 ? "" : `  ${paint("dim", folded(well.map(({ name }) => inUsersWords(name))))}`;
  return [head + names, ...items.filter((item) => all || !isWell(item)).flatMap(line)];
}

const renderWarning = (message: string, paint: Paint): string => `${paint("yellow", "warning:")} ${printable(message)}`;

export const renderWarnings = (status: ClusterStatus, paint: Paint): string[] =>
  warningsIn(status).map(({ message }) => renderWarning(message, paint));

function upgradeLines({ message, remaining }: UpgradeSummary, paint: Paint): string[] {
  return [`  ${printable(message)}`, ...remaining.map((step) => paint("dim", `  then ${printable(step)}`))];
}

function installationLines(installations: readonly InstallationSummary[], paint: Paint): string[] {
  if (installations.length === 0) return [];
  const width = Math.max(...installations.map(({ name }) => name.length));
  const lines = installations.flatMap((installation) => {
    const { name, health, message, addresses } = installation;
    const what = paint("dim", printable(describeInstallation(installation)));
    const where = printable(addresses.join(", "));
    const head = `  ${mark(paint, health)} ${name.padEnd(width)}  ${what}  ${where}`.trimEnd();
    return health === "healthy" ? [head] : [head, `      ${printable(inWords(health, message))}`];
  });
  return ["", "Add-ons and charts", ...lines];
}

function storeLines(stores: readonly StoreSummary[], width: number, all: boolean, paint: Paint): string[] {
  if (stores.length === 0) return [];
  const named = stores.map((store) => ({ ...store, name: store.id, application: store.unit.split("/")[0] ?? "" }));
  const line = ({ id, unit, machine, location, state }: StoreSummary): string[] => {
    const sign = mark(paint, state === "attached" ? "active" : state === "lost" ? "failed" : state);
    return [`      ${sign} ${id}  ${paint("dim", `${unit} on ${machine}`)}  ${state}  ${printable(location)}`];
  };
  const sections = [...new Set(named.map(({ application }) => application))].flatMap((name) => {
    const own = named.filter(({ application }) => application === name);
    return section(name.padEnd(width), own, ({ state }) => state === "attached", "attached", all, line, paint);
  });
  return ["", "Storage", ...sections];
}

/** Users know the application that installs their charts and manifests only by what it does. */
const inUsersWords = (name: string): string =>
  name.split("/")[0] === installerName ? `installer${name.slice(installerName.length)}` : name;

function sharingLines({ ports = [], mounts = [] }: ClusterStatus): string[] {
  const headed = (title: string, lines: readonly string[]): string[] =>
    lines.length > 0 ? ["", title, ...lines.map((line) => `  ${printable(line)}`)] : [];
  return [
    ...headed(
      "Ports",
      ports.map((port) => `${describeListener(port)} → ${port.clusterPort}`),
    ),
    ...headed(
      "Mounts",
      mounts.map(({ source, target, isReadOnly }) => `${source} → ${target}${isReadOnly ? ", read-only" : ""}`),
    ),
  ];
}

function renderHeading(status: ClusterStatus, paint: Paint): string {
  const sign = status.state === "stopped" ? paint("dim", "■") : mark(paint, status.state);
  const place = paint("dim", `${engineIn(status)} on ${status.provider}`);
  return `${sign} ${paint("bold", status.name)} ${standing(status.pause?.stage ?? status.state)}  ${place}`;
}

/** Says all that there is to say of a cluster that is stopped. */
export function describeStop({ name, pause }: ClusterStatus, now: number): string {
  const time = formatDuration(now - Date.parse(pause?.since ?? ""));
  const how = pause?.frozen ? `frozen for ${time}, with their memory and` : `off for ${time}, with`;
  return `Its machines have been ${how} their disks kept.  Next: keelson start ${name}`;
}

/** Healthy things fold into one line, so that faults stand out. */
export function renderStatus(status: ClusterStatus, paint: Paint, all: boolean, now: number): string {
  if (status.state === "stopped") return `${renderHeading(status, paint)}\n${describeStop(status, now)}`;
  const groups = [...new Set(status.machines.map(({ nodeGroup }) => nodeGroup))];
  const width = Math.max(
    ...[...groups, ...status.applications.map(({ name }) => inUsersWords(name))].map((name) => name.length),
  );
  const away = new Set(status.machines.filter(({ state }) => isAway(state)).map(({ name }) => name));
  const row = (name: string, state: string, place: string, message: string, since: string, well: boolean): string =>
    `      ${mark(paint, state)} ${name}  ${paint("dim", place)}  ${printable(inWords(state, message))}${well ? "" : forHowLong(since, now)}`;
  const machineLine = ({ name, state, address, message, since }: MachineSummary): string[] => [
    row(name, state, address ?? "-", message, since, state === "running"),
  ];
  const unitLine = (unit: UnitSummary): string[] => {
    const name = `${inUsersWords(unit.name)}${unit.leader ? "*" : ""}`;
    if (away.has(unit.machine))
      return [
        `      ${paint("yellow", "?")} ${name}  ${paint("dim", unit.machine)}  unknown while its machine is away`,
      ];
    const detail = isFault(unit.status) ? unit.detail.map((line) => paint("dim", `          ${printable(line)}`)) : [];
    return [row(name, unit.status, unit.machine, unit.message, unit.since, isHealthy(unit)), ...detail];
  };
  const applicationLine = ({ name, status: state, message, since }: ApplicationSummary): string =>
    row(name, state, "as a whole", message, since, state === "active");
  const applicationLines = (title: string, applications: readonly ApplicationSummary[]): string[] => [
    ...(applications.length > 0 ? ["", title] : []),
    ...applications.flatMap((application) => [
      ...section(
        inUsersWords(application.name).padEnd(width),
        application.units,
        (unit) => isHealthy(unit) && unit.status === "active" && !away.has(unit.machine),
        "active",
        all,
        unitLine,
        paint,
      ),
      ...(speaksForItself(application) ? [applicationLine(application)] : []),
    ]),
  ];
  const expiry = status.nearestExpiry;
  const left = expiry ? Date.parse(expiry.at) - now : 0;
  return [
    renderHeading(status, paint),
    ...(status.message ? [`  ${printable(status.message)}`] : []),
    ...(status.restore && isUnderWay(status.restore) ? [`  ${printable(status.restore.message)}`] : []),
    ...(status.upgrade ? upgradeLines(status.upgrade, paint) : []),
    ...(status.rotation ? [`  ${status.rotation.message}`] : []),
    ...(groups.length > 0 ? ["", "Machines"] : []),
    ...groups.flatMap((group) =>
      section(
        group.padEnd(width),
        status.machines.filter(({ nodeGroup }) => nodeGroup === group),
        ({ state }) => state === "running",
        "running",
        all,
        machineLine,
        paint,
      ),
    ),
    ...installationLines(status.installations ?? [], paint),
    ...sharingLines(status),
    ...applicationLines(
      "Components",
      status.applications.filter(({ guest }) => !guest),
    ),
    ...applicationLines(
      "Applications",
      status.applications.filter(({ guest }) => guest),
    ),
    ...storeLines(status.stores ?? [], width, all, paint),
    "",
    ...renderWarnings(status, paint),
    ...(status.backups ? [paint("dim", printable(describeBackups(status.backups, now)))] : []),
    ...(expiry
      ? [
          paint(
            "dim",
            `The nearest certificate expiry ${left > 0 ? `is in ${formatDuration(left)}` : "has passed"} (${inUsersWords(expiry.unit)}, ${expiry.certificate}).`,
          ),
        ]
      : []),
    ...(status.state === "ready" ? [] : [`Next: keelson why ${status.name}`]),
  ].join("\n");
}

export function describeCause({ subject, state, message, since }: Cause, now: number): string {
  return printable(`${inUsersWords(subject)}: ${inWords(state, message)}${forHowLong(since, now)}`);
}

function consequences({ blocks }: Cause, depth: number, paint: Paint, now: number): string[] {
  const indent = "  ".repeat(depth);
  const more = blocks.length > mostShown ? [`${indent}└ and ${blocks.length - mostShown} more`] : [];
  return [
    ...blocks
      .slice(0, mostShown)
      .flatMap((cause) => [
        paint("dim", `${indent}└ ${describeCause(cause, now)}`),
        ...consequences(cause, depth + 1, paint, now),
      ]),
    ...more,
  ];
}

/** Renders each root cause with its evidence and remedy, and under it all that waits on it. */
export function renderCauses(causes: readonly Cause[], paint: Paint, now: number): string {
  const lines = causes
    .slice(0, mostShown)
    .flatMap((cause) => [
      `${mark(paint, cause.state)} ${describeCause(cause, now)}`,
      ...cause.detail.map((line) => `    │ ${printable(line)}`),
      ...(cause.hint ? [`    ${printable(cause.hint)}`] : []),
      ...consequences(cause, 1, paint, now),
    ]);
  return [...lines, ...(causes.length > mostShown ? [`and ${causes.length - mostShown} more`] : [])].join("\n");
}

const signs = { add: ["green", "+"], change: ["yellow", "~"], remove: ["red", "-"] } as const;

/** How the cluster's own parts are joined follows from the rest of a plan, so the text leaves that out. */
export const shownAmong = (changes: readonly Change[]): Change[] =>
  changes.filter(({ part, confirm }) => part !== "wiring" || confirm);

export function renderChanges(changes: readonly Change[], paint: Paint): string {
  const line = ({ action, kind, part, name, detail, confirm }: Change): string => {
    const [colour, sign] = signs[action];
    // The detail of a node group or a component is the name of its charm.
    const said = part && part !== "add-on" ? "" : detail;
    const what = printable(`${kind === "setting" ? "" : `${part ?? kind} `}${name}${said ? `: ${said}` : ""}`);
    return `  ${paint(colour, sign)} ${what}${confirm ? paint("red", `  (${confirm})`) : ""}`;
  };
  return shownAmong(changes).map(line).join("\n");
}

export function renderPlan({ cluster, changes, warnings = [] }: Plan, paint: Paint): string {
  const body =
    changes.length === 0
      ? `${cluster} has no changes.`
      : `${cluster} has ${plural(shownAmong(changes).length, "change")}:\n${renderChanges(changes, paint)}`;
  return [body, ...warnings.map((warning) => renderWarning(warning, paint))].join("\n");
}
