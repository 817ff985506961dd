/** Run before `scripts/isolated`, while there is still an uplink. */
import { prepareAptMirror } from "./apt-mirror.ts";
import { prepareCharmLibraries, prepareLibjuju } from "./charm-libraries.ts";

await Promise.all([prepareCharmLibraries(), prepareLibjuju(), prepareAptMirror()]);
