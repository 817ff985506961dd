import { addons } from "../addons/index.ts";
import type { AddonSources } from "../artifacts/catalog.ts";

/** Where the add-ons' programs and images come from. Whoever fetches an engine's artifacts gives this to `Artifacts`. */
export const addonSources: AddonSources = {
  programs: addons.flatMap(({ programs = [] }) => programs),
  images: addons.flatMap(({ images = [] }) => images),
};
