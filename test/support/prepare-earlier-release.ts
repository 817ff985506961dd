/** Run by `scripts/isolated`, while there is still an uplink. */
import { prepareEarlierRelease } from "./earlier-release.ts";

await prepareEarlierRelease();
