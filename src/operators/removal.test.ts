import { expect, test } from "vitest";
import { Kubernetes } from "../clients/kubernetes/client.ts";
import { removeNamespace, removeObjects } from "./removal.ts";

const claim = (name, volumeName?) => ({ metadata: { name, namespace: "apps" }, spec: { volumeName } });

/** An API that holds these claims, in a namespace that the cluster `ours` made. */
function apiWith(claims) {
  const writes = [];
  const request = async ({ url, method }) => {
    const { pathname } = new URL(url);
    if (method !== "GET") writes.push(`${method} ${pathname.split("/").at(-1)}`);
    const items = pathname.endsWith("/persistentvolumeclaims") ? claims : [];
    return {
      status: 200,
      body: JSON.stringify({ items, metadata: { annotations: { "keelson.io/cluster": "ours" } } }),
    };
  };
  return { writes, api: new Kubernetes({ request, watch() {} }, { server: "https://api", ca: "" }) };
}

test("a claim that no plan listed stays, unless it never had a volume", async () => {
  const { api, writes } = apiWith([claim("listed", "a"), claim("late", "b"), claim("pending")]);
  const removal = { namespace: "apps", application: "shop", force: true, claims: ["apps/listed"] };
  expect((await removeObjects(api, removal)).kept).toEqual(["apps/late"]);
  expect(writes).toEqual(["DELETE listed", "DELETE pending"]);
});

test.each([
  ["is deleted once it holds no claim", "ours", [], ["DELETE apps"]],
  ["is handed to the user if it still holds one", "ours", [claim("theirs", "a")], ["PATCH apps"]],
  ["is left alone by a cluster that did not make it", "other", [], []],
])("the namespace %s", async (_, cluster, claims, wanted) => {
  const { api, writes } = apiWith(claims);
  await removeNamespace(api, "apps", cluster);
  expect(writes).toEqual(wanted);
});
