import type { Charm } from "./charm.ts";

/** A charm's declarations as data, for `charmMetaSchema`. JSON drops its functions. */
export function describeCharm({ name, subordinate, options, endpoints, actions = {} }: Charm): object {
  const declared = Object.entries(actions).map(([key, { description, params = {} }]) => [key, { description, params }]);
  return { kind: "sdk", name, subordinate, options, endpoints, actions: Object.fromEntries(declared) };
}
