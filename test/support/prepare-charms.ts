/** Run before `scripts/isolated`, while there is still an uplink. */
import { prepareCharmLibraries } from "./charm-libraries.ts";

await prepareCharmLibraries();
