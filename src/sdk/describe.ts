import type { Charm } from "./charm.ts";

/** A charm's declarations as data, for `charmMetaSchema`. JSON drops its functions. */
export function describeCharm({ actions = {}, ...charm }: Charm): object {
  const declared = Object.entries(actions).map(([key, { description, params = {} }]) => [key, { description, params }]);
  const { name, subordinate, platform, operatorStorage, options, endpoints } = charm;
  return {
    kind: "sdk",
    name,
    subordinate,
    platform,
    operatorStorage,
    options,
    endpoints,
    actions: Object.fromEntries(declared),
  };
}
