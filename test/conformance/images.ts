/** Puts the conformance tests' images in the mirror's registry, under the names by which the suite asks for them. */
import { join } from "node:path";
import { sha256 } from "../../src/system/digest.ts";
import { readIfPresent, writeAtomically } from "../../src/system/files.ts";
import { registryDirectory } from "../mirror/places.ts";
import { layerOf, pushImage } from "../mirror/push.ts";
import { recipesFor } from "./recipes.ts";

const Env = ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"];

/** The registry keeps its images from one run to the next, so one is pushed only when its content has changed. */
async function pushIfChanged(mirror, name, image) {
  const note = join(registryDirectory, "pushed", name);
  const content = JSON.stringify({ layers: image.layers.map(sha256), config: image.config });
  if (readIfPresent(note) === content) return;
  console.error(`conformance: pushing ${name}`);
  await pushImage(mirror, name, image);
  await writeAtomically(note, content, 0o644);
}

/** `names` are all the images that the suite knows, with their tags. Only its other tests run those that have no recipe. */
export async function pushTestImages(mirror, names, programs) {
  for (const [repository, recipe] of Object.entries(await recipesFor(programs))) {
    const tagged = names.filter((name) => name.startsWith(`${repository}:`));
    if (tagged.length === 0) throw new Error(`the suite no longer has an image ${repository}: remove its recipe`);
    const layers = await Promise.all(recipe.layers.map(layerOf));
    for (const name of tagged) {
      // The label makes each tag an image of its own. Otherwise a pod's status could name the other tag.
      const config = { Env, WorkingDir: "/", Labels: { name }, ...recipe.config };
      await pushIfChanged(mirror, name, { layers, config });
    }
  }
}
