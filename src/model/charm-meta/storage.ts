/** The storage that a Juju charm declares, and what of it Keelson can give. */
import { KeelsonError } from "../../basics/errors.ts";
import { quote, suggestion } from "../../basics/suggest.ts";
import { parseDirective } from "../../spec/settings/storage-directive.ts";
import type { CharmMeta, DeclaredStorage } from "./charm-meta.ts";

/** A unit may have this many stores of one name, whatever its charm would allow. */
export const mostStores = 64;

const defaultLocation = "/var/lib/juju/storage";
const reserved = [defaultLocation, "/var/lib/keelson", "/etc/keelson", "/opt/keelson", "/proc", "/sys", "/dev"];

export const isWithin = (path: string, directory: string): boolean => `${path}/`.startsWith(`${directory}/`);

function isUsableLocation(location: string): boolean {
  const isPlain = /^(\/(?!\.\.?(\/|$))[^/\p{Cc}]+)+$/u.test(location) && location.length <= 1024;
  return isPlain && !reserved.some((directory) => isWithin(location, directory));
}

/** Says what this storage is, if Keelson cannot give it. Juju has never implemented shared storage either. */
export function lackOf(name: string, { type, shared, location }: DeclaredStorage): string | undefined {
  if (type === "block") return `block storage (${name})`;
  if (shared) return `shared storage (${name})`;
  if (location !== undefined && !isUsableLocation(location)) return `storage at ${quote(location)} (${name})`;
}

export const storageNameOf = (id: string): string => id.split("/")[0] ?? "";

/** As in Juju, a location is used as it is only by storage that can have no more than one store. */
export function locationOf({ location, max }: DeclaredStorage, id: string): string {
  return location && max === 1 ? location : `${location ?? defaultLocation}/${id}`;
}

/** Returns the declaration, or throws if a unit cannot have this many stores of it. */
export function requireStorage(application: string, meta: CharmMeta, name: string, count: number): DeclaredStorage {
  const declarations = new Map(Object.entries(meta.storage ?? {}));
  const declared = declarations.get(name);
  if (!declared) {
    const hint = declarations.size > 0 ? suggestion(name, [...declarations.keys()]) : "Its charm declares none.";
    throw new KeelsonError("invalid", `${application} has no storage ${quote(name)}`, hint);
  }
  const lack = count > 0 && lackOf(name, declared);
  if (lack) throw new KeelsonError("refused", `${application} is asked to have what Keelson lacks: ${lack}`);
  const { min } = declared;
  const max = Math.min(declared.max ?? mostStores, mostStores);
  if (count >= min && count <= max) return declared;
  const allowed = min === max ? `exactly ${min}` : `from ${min} to ${max}`;
  throw new KeelsonError("invalid", `a unit of ${application} has ${allowed} of the storage ${name}, and not ${count}`);
}

/** Each unit of an application has this many stores of one name, and each needs this many bytes free when it is made. */
export interface WantedStorage {
  readonly count: number;
  readonly size?: number;
}

function wantedOf(application: string, meta: CharmMeta, name: string, text: string | undefined): WantedStorage {
  const { min = 0, minimumSize = 0 } = new Map(Object.entries(meta.storage ?? {})).get(name) ?? {};
  const directive = text === undefined ? { count: min } : parseDirective(text);
  if (typeof directive === "string")
    throw new KeelsonError("invalid", `${application}'s storage ${name}: ${directive}`);
  const { count = Math.max(min, 1), size = minimumSize } = directive;
  requireStorage(application, meta, name, count);
  if (size < minimumSize)
    throw new KeelsonError("invalid", `${application}'s storage ${name} needs at least ${minimumSize / 2 ** 20}M`);
  return { count, size: size || undefined };
}

/** Storage that no directive names has the fewest stores that its charm allows. */
export function storageWanted(
  application: string,
  meta: CharmMeta,
  directives: Readonly<Record<string, string>> = {},
): Record<string, WantedStorage> | undefined {
  const asked = new Map(Object.entries(directives));
  const names = [...new Set([...Object.keys(meta.storage ?? {}), ...asked.keys()])];
  if (names.length === 0) return;
  return Object.fromEntries(names.map((name) => [name, wantedOf(application, meta, name, asked.get(name))]));
}
