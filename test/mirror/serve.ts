/** `scripts/isolated` runs this in its namespace. It prints the mirror's URL once that answers, and serves until it is ended. */
import { startMirror } from "./server.ts";

console.log((await startMirror()).url);
