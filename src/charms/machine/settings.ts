/**
 * How the cluster file's settings reach a charm. Each section is JSON in an option that is empty unless the file has that
 * section. Such an option's name ends in `-settings`, by which the controller knows to show its value to nobody.
 */
import { type FileSpec, type Host, option, type ServiceSpec, sha256 } from "../../sdk/index.ts";
import { extraArgs } from "./options.ts";

export interface ProgramSettings {
  /** Each is written as `--name=value`. */
  readonly args?: readonly string[];
  /** This is a merge patch for its configuration file. */
  readonly config?: Readonly<Record<string, unknown>>;
}

export const settingsOption = (field: string): ReturnType<typeof option.string> =>
  option.string(`What ${field} in the cluster file says.`);

export const decodeSettings = (text: string): ProgramSettings => JSON.parse(text || "{}");

/** Joins the flags of an `extra-args` option and of a program's settings. No flag is in both. */
export const flagsOf = (text: string, settings: string): string[] => [
  ...extraArgs(text),
  ...(decodeSettings(settings).args ?? []),
];

export const decodeFiles = (text: string): FileSpec[] => JSON.parse(text || "[]");

/** Whatever is in here and is not among the service's files is removed. */
export const settingsDirectory = (service: string): string => `/etc/keelson/settings/${service}`;

export const fileNamedBy = (flag: string, files: readonly FileSpec[]): FileSpec | undefined =>
  files.find(({ path }) => flag.startsWith("--") && flag.slice(flag.indexOf("=") + 1) === path);

/**
 * Runs a service whose flags may name some of its group's `files`. It reads copies of its own, which are among its inputs.
 * So a change to such a file restarts it in its turn, and it can go back without taking the file from others.
 */
export async function runWithFiles(host: Host, service: ServiceSpec, groupFiles: readonly FileSpec[]): Promise<void> {
  const directory = settingsDirectory(service.name);
  const copies = new Map<string, FileSpec>();
  const command = service.command.map((word) => {
    const named = fileNamedBy(word, groupFiles);
    if (!named) return word;
    const path = `${directory}/${sha256(named.path).slice(0, 8)}-${named.path.split("/").at(-1)}`;
    copies.set(path, { path, content: named.content, mode: 0o600 });
    return word.slice(0, -named.path.length) + path;
  });
  const files = [...(service.files ?? []), ...copies.values()];
  await host.service({ ...service, command, files });
  // Until it has come up on its new settings, it may go back to a unit that names the former files.
  for (const path of host.list(directory).map((name) => `${directory}/${name}`))
    if (!files.some((file) => file.path === path)) await host.remove(path);
}
