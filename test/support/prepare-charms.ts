/** Run before `scripts/isolated`, while there is still an uplink. */
import { prepareCharmLibraries, prepareLibjuju } from "./charm-libraries.ts";

await Promise.all([prepareCharmLibraries(), prepareLibjuju()]);
