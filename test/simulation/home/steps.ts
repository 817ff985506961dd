/** What may happen on the user's own computer, whatever the cluster's engine. These steps use a real directory. */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chooserOf, seeded } from "../faults.ts";
import { backUpOverAFile } from "./backup-file.ts";
import { loseTheStore } from "./lost-store.ts";

const actions = { "lose the store": loseTheStore, "back up over a file": backUpOverAFile };

/** One seed in four has each of these steps. They have dice of their own, and so leave the seed's other steps as they are. */
export function homeStepsOf(seed: number) {
  const chooseStep = chooserOf(seeded(seed ^ 0x27d4eb2f));
  const wanted = Object.entries(actions).filter(() => chooseStep([true, false, false, false]));
  return wanted.map(([name, action]) => ({
    name,
    async run(world) {
      const directory = mkdtempSync(join(tmpdir(), "keelson-simulation-"));
      try {
        await action(world, chooserOf(seeded(seed ^ 0x165667b1)), directory);
      } finally {
        rmSync(directory, { recursive: true });
      }
    },
  }));
}
