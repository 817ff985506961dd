import { addons } from "../addons/index.ts";
import type { ProgramSource } from "../artifacts/catalog.ts";

/** Where the add-ons' programs come from. Whoever fetches an engine's artifacts gives this to `Artifacts`. */
export const addonPrograms: readonly ProgramSource[] = addons.flatMap(({ programs = [] }) => programs);
