import type { ServiceSpec } from "../../sdk/host.ts";

/** One word of a systemd command line, in which nothing is expanded. */
export function quoteWord(word: string): string {
  if (/^[\w/][\w/=.,:@+-]*$|^--?[\w][\w/=.,:@+-]*$/.test(word)) return word;
  const escaped = word
    .replace(/[\\"]/g, "\\$&")
    .replace(/[%$]/g, "$&$&")
    .replace(/\p{Cc}/gu, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return `"${escaped}"`;
}

const commandLine = (command: readonly string[]): string => command.map(quoteWord).join(" ");
const reloadLine = (command: NonNullable<ServiceSpec["reload"]>["command"]): string =>
  typeof command === "string" ? `/bin/kill -${command.slice("SIG".length)} $MAINPID` : commandLine(command);
/** A backslash at the end of a line would join the next one to it. */
const plain = (text: string): string =>
  text
    .replace(/\p{Cc}/gu, " ")
    .replaceAll("%", "%%")
    .replace(/\\[\\\s]*$/, "");

/** A unit file has no way to escape a unit's name or a setting's key, so text that is not a plain name is refused. */
function checked(text: string, pattern: RegExp, kind: string): string {
  if (!pattern.test(text)) throw new Error(`${JSON.stringify(text)} is not the name of ${kind}`);
  return text;
}

const unitName = (name: string): string => `${checked(name, /^\w([\w:.@-]|\\x[\da-f]{2})*$/, "a service")}.service`;
const settingName = (key: string): string => checked(key, /^[A-Za-z][A-Za-z0-9-]*$/, "a systemd setting");
const wordsOf = (variable: string): string => `$${checked(variable, /^[A-Za-z_]\w*$/, "an environment variable")}`;

/** Whether a unit's text has this program as its service's. */
export function startsProgram(unit: string, program: string): boolean {
  return unit.split("\n").some((line) => `${line} `.startsWith(`ExecStart=${quoteWord(program)} `));
}

/** The first line of every unit. It is also how the units are found when Keelson leaves a host. */
export const unitHeading = "# Written by Keelson, which undoes edits.";

export function renderUnit(spec: ServiceSpec): string {
  const { type = "exec", reload, argumentsFrom, user } = spec;
  const units = (names: readonly string[] = []): string[] => names.map(unitName);
  const after = ["network-online.target", ...units(spec.after), ...units(spec.requires)];
  return [
    unitHeading,
    "[Unit]",
    `Description=${plain(spec.description)}`,
    "Wants=network-online.target",
    `After=${after.join(" ")}`,
    ...units(spec.before).map((unit) => `Before=${unit}`),
    ...units(spec.requires).map((unit) => `Requires=${unit}`),
    "StartLimitIntervalSec=0",
    "",
    "[Service]",
    `Type=${type}`,
    ...(spec.environmentFiles ?? []).map((path) => `EnvironmentFile=-${plain(path)}`),
    ...(user === undefined ? [] : [`User=${plain(user)}`]),
    // With a plus sign, a command runs as root whoever the service runs as.
    ...(spec.prepare ?? []).map((command) => `ExecStartPre=-${user === undefined ? "" : "+"}${commandLine(command)}`),
    `ExecStart=${commandLine(spec.command)}${argumentsFrom === undefined ? "" : ` ${wordsOf(argumentsFrom)}`}`,
    ...(reload ? [`ExecReload=${reloadLine(reload.command)}`] : []),
    ...(type === "oneshot" ? ["RemainAfterExit=yes", "Restart=on-failure"] : ["Restart=always"]),
    "RestartSec=1",
    ...Object.entries(spec.settings ?? {}).map(([key, value]) => `${settingName(key)}=${plain(value)}`),
    "",
    "[Install]",
    "WantedBy=multi-user.target",
    "",
  ].join("\n");
}
