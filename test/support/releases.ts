/** The versions that the tests expect, from the table of releases. */
import { releases } from "../../src/releases/releases.ts";

export const newestRelease = releases.at(-1);
export const previousRelease = releases.at(-2);
export const newestPackaged = releases.findLast(({ packages }) => packages).packages;

/** A new cluster whose file names no version runs these. */
export const defaultVersions = process.env.KEELSON_SOURCE === "packages" ? newestPackaged : newestRelease.upstream;

/** A `Site` with this environment takes its programs from packages, and not from the mirror. */
export const fromPackages = { KEELSON_SOURCE: "packages", KEELSON_MIRROR: "" };
