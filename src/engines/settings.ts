/** Turns the cluster file's settings into the options that carry them to the charms, for any engine. */
import type { Config } from "../model/state/entities.ts";
import type { FileSpec } from "../sdk/host.ts";
import type { NodeGroup } from "../spec/spec.ts";

export const byKey = ([one]: [string, unknown], [other]: [string, unknown]): number => (one < other ? -1 : 1);

/** The keys are sorted, so that another order in the file restarts nothing. */
function canonicalJson(value: unknown): string {
  const isMap = (each: unknown): each is object => typeof each === "object" && each !== null && !Array.isArray(each);
  return JSON.stringify(value, (_, each) =>
    isMap(each) ? Object.fromEntries(Object.entries(each).sort(byKey)) : each,
  );
}

/** A section with nothing in it gives no option, so a cluster without settings has the options that it always had. */
export function settingsConfig(sections: Readonly<Record<`${string}-settings`, object | undefined>>): Config {
  const encoded = Object.entries(sections).map(([name, section]) => [name, canonicalJson(section ?? {})]);
  return Object.fromEntries(encoded.filter(([, json]) => json !== "{}" && json !== "[]"));
}

/** A file may hold a secret, so only root can read it unless it has a mode. */
export function filesOf({ files = {} }: NodeGroup): FileSpec[] {
  return Object.entries(files)
    .sort(byKey)
    .map(([path, file]) =>
      typeof file === "string"
        ? { path, content: file, mode: 0o600 }
        : { path, content: file.content, mode: Number.parseInt(file.mode, 8) },
    );
}
