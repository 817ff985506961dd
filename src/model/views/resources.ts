/** The files of an application, and what its units are told of them. */
import type { Blob, StoredCharm } from "../state/entities.ts";
import type { UserCharmView } from "./view.ts";

/** Returns all that the controller must keep for an application: its charm's archive, and its resources. */
export const filesOf = ({ blob, resources = {} }: StoredCharm): Blob[] => [
  blob,
  ...Object.values(resources).map((resource) => resource.blob),
];

export function resourcesView({ meta, resources = {} }: StoredCharm): UserCharmView["resources"] {
  if (!meta.resources) return;
  const files = new Map(Object.entries(resources));
  return Object.fromEntries(
    Object.entries(meta.resources).map(([name, { filename }]) => [name, { filename, blob: files.get(name)?.blob }]),
  );
}

/** Returns the files that a unit's machine may download for it. */
export const filesIn = ({ archive, resources = {} }: UserCharmView): Blob[] => [
  archive,
  ...Object.values(resources).flatMap(({ blob }) => blob ?? []),
];

/** This changes with the charm and with each of its resources, which is when Juju runs `upgrade-charm`. */
export function editionOf({ archive, resources = {} }: UserCharmView): string {
  const files = Object.entries(resources).flatMap(([name, { blob }]) => (blob ? `${name}=${blob.sha256}` : []));
  return [archive.sha256, ...files.sort()].join(" ");
}
