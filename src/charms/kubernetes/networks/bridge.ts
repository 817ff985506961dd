import { defineNetwork } from "./plugin.ts";

/** Plain routes, for nodes that share a link. */
export const bridge = defineNetwork({
  name: "bridge",
  protocol: 201,
  overhead: 0,
  setUp: () => [],
  links: () => [],
  pathTo: ({ address }) => ({ route: `via ${address}` }),
  tearDown: [],
});
