import { expect, test } from "vitest";
import { nodeOptions } from "../charms/kubernetes/node/options.ts";
import { configOf } from "./group-config.ts";

test("stored flags stay in force though they would be refused today", () => {
  const config = { "kubelet-extra-args": "--enable-server v=2" };
  expect(nodeOptions["kubelet-extra-args"].parse(config["kubelet-extra-args"])).toHaveProperty("problem");
  expect(configOf({ provider: { type: "local" } }, { config, labels: {}, taints: [] }, nodeOptions)).toMatchObject(
    config,
  );
});
