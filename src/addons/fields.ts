/** Loading this gives the cluster file's schema the add-ons' fields. Whatever reads or writes a whole spec loads it. */
import { installAddonFields } from "../spec/addon-fields.ts";
import { addons } from "./index.ts";

installAddonFields(addons.flatMap(({ field }) => field ?? []));
