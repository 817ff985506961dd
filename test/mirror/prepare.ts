/** `scripts/isolated` runs this with its own arguments, while there is still an uplink. */
import { ensureImage } from "../../src/providers/local/image.ts";
import { cacheDirectory } from "../../src/system/home.ts";
import { needsOf } from "./needs.ts";
import { obtainRegistry } from "./registry.ts";
import { stock } from "./stock.ts";

await obtainRegistry();
for (const id of needsOf(process.argv.slice(2))) await stock(id);

// The machine image is made from Debian's archive, which the mirror does not hold.
let hasTold = false;
await ensureImage(cacheDirectory(), {
  signal: new AbortController().signal,
  report() {
    if (!hasTold) console.error("setup: building the machine image");
    hasTold = true;
  },
});
