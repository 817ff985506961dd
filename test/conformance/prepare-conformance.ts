/** `scripts/isolated` runs this while there is still an uplink. */
import { unpackDebian } from "./debian.ts";
import { conformancePrograms } from "./programs.ts";

await unpackDebian();
await conformancePrograms();
