/** Run by `scripts/isolated`, while there is still an uplink. */
import { prepareHostImage } from "./host-image.ts";

const told = new Set();
await prepareHostImage((activity) => {
  const [topic] = activity.replace("the machine image", "the test hosts' image").split(":");
  if (!told.has(topic)) console.error(`setup: ${topic}`);
  told.add(topic);
});
