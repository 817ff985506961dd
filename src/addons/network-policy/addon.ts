/** NetworkPolicy, which a service on each node compiles to nftables. */
import { option } from "../../sdk/index.ts";
import { defineAddon } from "../addon.ts";
import { tables } from "./compiler/nftables.ts";
import { enforcerName } from "./places.ts";
import { identity, keepRights } from "./rights.ts";
import { enforcerStatus, keepEnforcer, optionName } from "./service.ts";

export const networkPolicy = defineAddon<boolean>({
  field: {
    section: "network",
    name: "policy",
    schema: ({ flag, policies }) =>
      flag()
        .describe("Whether NetworkPolicy objects are enforced. Default: true, unless cni is none.")
        .register(policies, { access: "admin", fixed: false, secret: false }),
  },

  check({ value, hasExternalNetwork }) {
    const message =
      "cannot be true with `cni: none`, where it is up to your own network to enforce policies. Remove it.";
    return value && hasExternalNetwork ? [{ path: ["network", "policy"], message, given: ["network", "cni"] }] : [];
  },

  bundles: [enforcerName],

  // A host may leave while it still has the rules from before they were turned off, so these are listed in any case.
  hostRequirements: () => ({ tables }),

  duty: {
    key: "network-policy",
    subject: "the rights of NetworkPolicy's enforcers",
    options: { [optionName]: option.boolean("Each node enforces NetworkPolicy.") },
    fieldsBehind: { [optionName]: "network.policy" },
    config: ({ value = true, hasExternalNetwork }) => ({ [optionName]: value && !hasExternalNetwork }),
    onLeader: keepRights,
    service: { identity, keep: keepEnforcer, status: enforcerStatus },
  },
});
