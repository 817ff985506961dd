/** One cloud's settings out of clouds.yaml, secure.yaml and clouds-public.yaml, laid over each other as openstacksdk does. */
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { decodeUtf8, maxFileBytes } from "../../basics/decode.ts";
import { errnoOf, KeelsonError } from "../../basics/errors.ts";
import { quote, suggestion } from "../../basics/suggest.ts";
import { readForeignYaml } from "../../basics/yaml/foreign.ts";

export type Environment = Readonly<Record<string, string | undefined>>;
/** One cloud's settings, flat, under the names that clouds.yaml gives them. */
export type Settings = Readonly<Record<string, string | undefined>>;

type Mapping = ReadonlyMap<string, unknown>;

/** One source of settings: a profile, a file's entry, or a region's `values`. */
interface Layer {
  readonly top: Mapping;
  readonly auth: Mapping;
}

interface Region {
  readonly name: string;
  readonly values?: unknown;
}

/** For these the entry's own key overrides the one under `auth`. For all others it is the other way round. */
const scopeKey = /^((user_|project_)?domain|project|tenant)_(id|name)$/;

const entriesOf = (value: unknown): [string, unknown][] =>
  typeof value === "object" && value ? Object.entries(value) : [];

const settingsOf = (value: unknown): Mapping =>
  new Map(entriesOf(value).flatMap(([key, each]) => (each === null ? [] : [[key.replaceAll("-", "_"), each]])));

function layerOf(value: unknown): Layer {
  const top = settingsOf(value);
  return { top, auth: settingsOf(top.get("auth")) };
}

const overlay = (...layers: Layer[]): Layer => ({
  top: new Map(layers.flatMap(({ top }) => [...top])),
  auth: new Map(layers.flatMap(({ auth }) => [...auth])),
});

/** The entries under `section` in the first such file that exists. */
function load(stem: string, section: string, env: Environment, named?: string): { file?: string; entries: Mapping } {
  const homes = [env.XDG_CONFIG_HOME, join(env.HOME || homedir(), ".config"), "/etc/xdg", "/etc"];
  const directories = [".", ...homes.flatMap((home) => (home ? [join(home, "openstack")] : []))];
  const usual = directories.flatMap((directory) =>
    ["yaml", "yml", "json"].map((end) => join(directory, `${stem}.${end}`)),
  );
  for (const file of named ? [named, ...usual] : usual) {
    let bytes: Buffer;
    try {
      bytes = readFileSync(file);
    } catch (error) {
      if (errnoOf(error) === "ENOENT" || errnoOf(error) === "ENOTDIR") continue;
      throw new KeelsonError("invalid", `cannot read ${file} (${errnoOf(error)})`);
    }
    if (bytes.length > maxFileBytes) throw new KeelsonError("invalid", `${file} is larger than 1 MiB`);
    const sections = new Map(entriesOf(readForeignYaml(decodeUtf8(bytes, file), file)));
    return { file, entries: new Map(entriesOf(sections.get(section))) };
  }
  return { entries: new Map() };
}

function entryOf(name: string, env: Environment): Layer {
  const clouds = load("clouds", "clouds", env, env.OS_CLIENT_CONFIG_FILE);
  const secure = load("secure", "clouds", env, env.OS_CLIENT_SECURE_FILE);
  if (clouds.entries.has(name) || secure.entries.has(name))
    return overlay(layerOf(clouds.entries.get(name)), layerOf(secure.entries.get(name)));
  if (!clouds.file) {
    const message = `there is no clouds.yaml to look ${quote(name)} up in`;
    throw new KeelsonError("not-found", message, "Put it in ~/.config/openstack.");
  }
  const hint = suggestion(name, [...clouds.entries.keys()]);
  throw new KeelsonError("not-found", `${clouds.file} has no cloud ${quote(name)}`, hint);
}

function regionsOf({ top }: Layer, cloud: string): Region[] | undefined {
  const given = top.get("regions") ?? top.get("region_name");
  if (given === undefined || given === "") return;
  const items: unknown[] = typeof given === "string" ? given.split(",") : Array.isArray(given) ? given : [given];
  return items.map((item) => {
    if (typeof item === "string") return { name: item };
    const fields = settingsOf(item);
    const name = fields.get("name");
    if (typeof name === "string" && [...fields.keys()].every((key) => key === "name" || key === "values"))
      return { name, values: fields.get("values") };
    const hint = "Each is a name, or has only `name` and `values`.";
    throw new KeelsonError("invalid", `a region of the cloud ${quote(cloud)} is not valid`, hint);
  });
}

/** `OS_REGION_NAME` must name one of them, as OpenStack's client insists. Without it the first is taken. */
function chooseRegion(regions: readonly Region[], cloud: string, wanted: string | undefined): Region | undefined {
  if (regions.length === 0) return wanted ? { name: wanted } : undefined;
  if (!wanted) return regions[0];
  const region = regions.find(({ name }) => name === wanted);
  if (region) return region;
  const hint = `Unset that variable, or set it to ${regions.map(({ name }) => name).join(" or ")}.`;
  throw new KeelsonError("invalid", `the cloud ${quote(cloud)} has no region ${quote(wanted)} (OS_REGION_NAME)`, hint);
}

/** Of a list, such as one of interfaces in order of preference, the first is taken. */
function flatten({ top, auth }: Layer): Map<string, string> {
  const entries = [...top, ...auth, ...[...top].filter(([key]) => scopeKey.test(key))];
  return new Map(
    entries.flatMap(([key, value]) => {
      const text: unknown = Array.isArray(value) ? value[0] : value;
      // The project's older name must not lose to its newer one in a lower place.
      return typeof text === "string" ? [[key.replace(/^tenant_/, "project_"), text]] : [];
    }),
  );
}

/** Fills the cloud's own settings into a value, as Python's `format` does. A profile uses this for `{region_name}`. */
function expand(key: string, settings: ReadonlyMap<string, string>, cloud: string): string | undefined {
  return settings.get(key)?.replace(/\{\{|\}\}|\{([^{}]*)\}/g, (match, name?: string) => {
    if (name === undefined) return match.slice(1);
    const value = /password|secret/.test(name) ? undefined : settings.get(name);
    if (value !== undefined) return value;
    throw new KeelsonError("invalid", `${key} of the cloud ${quote(cloud)} uses ${match}, which is not set`);
  });
}

export function readCloudEntry(name: string, env: Environment): Settings {
  const entry = entryOf(name, env);
  const profileName = String(entry.top.get("profile") ?? entry.top.get("cloud") ?? "");
  const profiles = profileName ? load("clouds-public", "public-clouds", env).entries : new Map<string, unknown>();
  const profile = layerOf(profiles.get(profileName));
  const region = chooseRegion(regionsOf(entry, name) ?? regionsOf(profile, name) ?? [], name, env.OS_REGION_NAME);
  const settings = flatten(overlay(profile, entry, layerOf(region?.values)));
  if (region) settings.set("region_name", region.name);
  if (profileName && !profiles.has(profileName) && !settings.has("auth_url")) {
    throw new KeelsonError(
      "invalid",
      `the cloud ${quote(name)} has the profile ${quote(profileName)}, which is in no clouds-public.yaml`,
      "Keelson has none of openstacksdk's own profiles, and fetches none. Give the cloud's auth_url.",
    );
  }
  return {
    ...Object.fromEntries(settings),
    auth_url: expand("auth_url", settings, name),
    cacert: expand("cacert", settings, name),
  };
}
