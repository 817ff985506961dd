/** The `local` storage class. The leader provisions its volumes, and each node keeps their directories. */
import { defineAddon } from "../addon.ts";
import { keepDirectories } from "./directories.ts";
import { surveyClaims } from "./objects.ts";
import { provisionVolumes } from "./provisioner.ts";

export const localStorage = defineAddon({
  duty: {
    key: "volumes",
    subject: "local volumes",
    onLeader: provisionVolumes,
    onNode: keepDirectories,
    survey: surveyClaims,
  },
});
