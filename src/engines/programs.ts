import { addons } from "../addons/index.ts";
import type { AddonSources } from "../artifacts/catalog.ts";

/** Where the add-ons' programs and images come from. Whoever fetches an engine's artifacts gives this to `Artifacts`. */
export const addonSources: AddonSources = {
  programs: addons.flatMap(({ programs = [], definitions = [] }) => [
    ...programs,
    ...definitions.map(({ name, url }) => ({ name, release: (version: string) => ({ url: url(version) }) })),
  ]),
  images: addons.flatMap(({ images = [] }) => images),
};
