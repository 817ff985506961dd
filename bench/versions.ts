import { releases } from "../src/releases/releases.ts";

const newest = releases.at(-1);
if (!newest) throw new Error("the table of releases is empty");

/** The benchmarks' clusters name no version, so they get the newest release from the tests' mirror. */
export const versions = newest.upstream;
