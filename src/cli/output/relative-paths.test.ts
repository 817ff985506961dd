import { expect, test } from "vitest";
import { clusterFilePath } from "./relative-paths.ts";

test.each([
  ["/home/a/shop", "/home/a/shop/src", "./src"],
  ["/home/a/shop", "/home/a/shop", "."],
  ["/home/a/shop", "/home/a/shop/..data", "./..data"],
  ["/home/a/shop/deploy", "/home/a/shop/src", "../src"],
  ["/home/a/shop", "/home/a/.ssh/key", "~/.ssh/key"],
  ["/srv/shop", "/home/a/src", "~/src"],
  ["/srv/shop", "/etc/keys/key", "../../etc/keys/key"],
  ["/srv/shop", "~/.kube/config", "~/.kube/config"],
])("a file in %s names %s as %s", (directory, path, written) => {
  expect(clusterFilePath(directory, path, "/home/a")).toBe(written);
});
