/** Run by `scripts/isolated`, while there is still an uplink, and after the test hosts' image has been made. */
import { prepareGuestImage } from "./guest-image.ts";

await prepareGuestImage((activity) => console.error(`setup: ${activity}`));
