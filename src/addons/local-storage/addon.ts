/** The `local` storage class. The leader provisions its volumes, and each node keeps their directories. */
import { option } from "../../sdk/index.ts";
import { defineAddon } from "../addon.ts";
import { archivesIn } from "./archives.ts";
import { keepDirectories } from "./directories.ts";
import { surveyClaims } from "./objects.ts";
import { provisionVolumes } from "./provisioner.ts";
import { type ClassMode, classModes } from "./storage-class.ts";

type StorageField = boolean | { readonly default?: boolean };

function modeOf(value: StorageField = true): ClassMode {
  if (typeof value === "boolean") return value ? "auto" : "off";
  if (value.default === undefined) return "auto";
  return value.default ? "default" : "not-default";
}

export const localStorage = defineAddon<StorageField>({
  field: {
    section: "addons",
    name: "storage",
    schema: ({ either, flag, section, policies, hints }) =>
      either(
        flag().register(policies, { access: "admin", fixed: false, secret: false }),
        section({
          default: flag()
            .optional()
            .describe("Whether `local` is the default class. Default: it starts so, unless another class is.")
            .register(policies, { access: "admin", fixed: false, secret: false }),
        }),
        (input) => typeof input === "object",
      )
        .describe("The storage class `local`. `false` leaves it out, and keeps the volumes that exist.")
        .register(hints, { consequence: "the volumes that exist are kept" }),
  },

  volumes: archivesIn(),

  // The duty goes on while the class is off, since the volumes that exist still need it.
  duty: {
    key: "volumes",
    subject: "local volumes",
    options: { "storage-class": option.choice("What addons.storage says of the class `local`.", classModes) },
    config: ({ value }) => ({ ...(modeOf(value) !== "auto" && { "storage-class": modeOf(value) }) }),
    onLeader: (context, api, nodes) =>
      provisionVolumes(context, api, nodes, context.config["storage-class"] as ClassMode),
    onNode: keepDirectories,
    survey: surveyClaims,
  },
});
