/** The applier of manifests, against the model of the API server. */
import fc from "fast-check";
import { beforeEach, describe, expect, test } from "vitest";
import { Kubernetes } from "../../src/clients/kubernetes/client.ts";
import { dropApplied, keepApplied } from "../../src/clients/kubernetes/manifests.ts";
import { FakeClock } from "../../src/testing/fake-clock.ts";
import { failure } from "./api-answers.ts";
import { FakeKubernetes } from "./kubernetes.ts";

const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: "shop" } };
const config = (name, data = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, namespace: "shop" },
  data,
});
const template = { metadata: { labels: { app: "web" } }, spec: { containers: [] } };
const web = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name: "web", namespace: "shop" },
  spec: { template },
};
const definition = (version) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: "mice.example.com" },
  spec: {
    group: "example.com",
    scope: "Namespaced",
    names: { kind: "Mouse", plural: "mice" },
    versions: [{ name: version }],
  },
});
const mouse = { apiVersion: "example.com/v1", kind: "Mouse", metadata: { name: "jerry", namespace: "shop" } };

const configPath = (name) => `/api/v1/namespaces/shop/configmaps/${name}`;
const webPath = "/apis/apps/v1/namespaces/shop/deployments/web";
const mousePath = "/apis/example.com/v1/namespaces/shop/mice/jerry";
const recordPath = "/api/v1/namespaces/kube-system/configmaps/keelson-applied-shop";

let server;
let api;
let calls;
let said;

function startServer() {
  server = new FakeKubernetes({ clock: new FakeClock() });
  calls = [];
  said = [];
  const request = async ({ method, url, body }) => {
    calls.push(`${method} ${new URL(url).pathname}`);
    return server.answer(method, url, body);
  };
  api = new Kubernetes({ request, watch() {} }, { server: "https://server", ca: "" });
}

/** A leader that has just started, and so remembers nothing. */
function newLeader(afresh = true) {
  const say = (message) => said.push(message);
  return { afresh, host: new FakeClock(), log: { event: say, warn: say }, memory: new Map() };
}

const apply = (manifests, options?) => keepApplied(newLeader(), api, "shop", manifests, options);
const writes = () => calls.filter((call) => !call.startsWith("GET"));
const paths = () => [...server.applied.keys()].sort();

beforeEach(startServer);

describe("applying", () => {
  test("namespaces and definitions come first, then what pods need, then pods, then custom resources", async () => {
    await apply([mouse, web, config("a"), definition("v1"), namespace]);
    expect(writes().map((call) => call.split("/").at(-1))).toEqual([
      "keelson-applied-shop",
      expect.stringMatching(/^(shop|mice.example.com)$/),
      expect.stringMatching(/^(shop|mice.example.com)$/),
      "a",
      "web",
      "jerry",
      "keelson-applied-shop",
    ]);
    expect(server.applied.get(mousePath).metadata.labels).toEqual({ "keelson.io/set": "shop" });
  });

  test("a settled set costs one read for each object and one for the record, and no discovery", async () => {
    const leader = newLeader();
    const manifests = [namespace, definition("v1"), mouse, web];
    await keepApplied(leader, api, "shop", manifests);
    calls.length = 0;
    await keepApplied(leader, api, "shop", manifests);
    expect(writes()).toEqual([]);
    expect(calls).toHaveLength(manifests.length + 1);
  });

  test("two sets are remembered apart", async () => {
    const leader = newLeader(false);
    for (let pass = 0; pass < 5; pass++)
      for (const name of ["a", "b"]) await keepApplied(leader, api, name, [config(name)]);
    expect(writes().filter((call) => call.includes("/namespaces/shop/"))).toHaveLength(2);
  });

  test("a refused object holds up the pods and the pruning, and not its neighbours", async () => {
    await apply([config("old")]);
    server.intercept = (method, path) =>
      method === "PATCH" && path === configPath("a") ? failure(403, "no") : undefined;
    await expect(apply([config("a"), config("b"), web])).rejects.toThrow("no");
    expect(paths()).toEqual([recordPath, configPath("b"), configPath("old")]);
  });

  test("an object that is in a set twice is refused before anything is written", async () => {
    await expect(apply([config("a"), config("a", { x: "y" })])).rejects.toThrow(
      "ConfigMap shop/a is in the manifests of shop twice",
    );
    expect(calls).toEqual([]);
  });

  test("two sets that hold one object say so, and do not take it from each other for ever", async () => {
    await apply([config("a")]);
    await keepApplied(newLeader(), api, "other", [config("a")]);
    calls.length = 0;
    await apply([config("a")]);
    expect(writes()).toEqual([]);
    expect(said).toEqual([expect.stringContaining("ConfigMap shop/a is in the manifests of both shop and other")]);
  });
});

describe("pruning", () => {
  test("wherever a leader dies, the next leaves just what is wanted", async () => {
    const sets = fc.subarray(["a", "b", "c", "d"]);
    const attempts = fc.array(fc.record({ names: sets, callsLeft: fc.nat(16) }), { maxLength: 5 });
    const property = fc.asyncProperty(attempts, sets, async (attempts, wanted) => {
      startServer();
      for (let { names, callsLeft } of attempts) {
        server.intercept = () => (callsLeft-- > 0 ? undefined : { status: 0, body: "the leader died" });
        await apply(names.map((name) => config(name))).catch((error) => expect(error.message).toBe("the leader died"));
      }
      server.intercept = () => undefined;
      await apply(wanted.map((name) => config(name)));
      expect(paths()).toEqual(wanted.length > 0 ? [recordPath, ...wanted.map(configPath)] : []);
    });
    await fc.assert(property, { seed: 1, numRuns: 50 });
  });

  test("a set that is removed takes its objects with it, pods first, and then its record", async () => {
    await apply([config("a"), web]);
    calls.length = 0;
    await dropApplied(newLeader(), api, "shop");
    expect(writes()).toEqual([`DELETE ${webPath}`, `DELETE ${configPath("a")}`, `DELETE ${recordPath}`]);
  });

  test("what was there before, was made anew by a user, or has gone to another set stays", async () => {
    server.put(configPath("before"), config("before"));
    const manifests = ["before", "anew", "moved"].map((name) => config(name));
    await apply(manifests);
    await apply(manifests);
    server.applied.delete(configPath("anew"));
    server.put(configPath("anew"), config("anew"));
    await keepApplied(newLeader(), api, "other", [config("moved")]);
    await apply([]);
    expect(writes().filter((call) => call.startsWith("DELETE"))).toEqual([`DELETE ${recordPath}`]);
  });

  test("an object that is only named in another way stays", async () => {
    const role = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole" };
    await apply([{ ...role, metadata: { name: "a", namespace: "shop" } }]);
    await apply([{ ...role, metadata: { name: "a" } }]);
    expect(paths()).toContain("/apis/rbac.authorization.k8s.io/v1/clusterroles/a");
  });

  test("what holds data is listed, and goes only once it is named", async () => {
    const spec = { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete" } };
    await apply([namespace, definition("v1"), { ...web, kind: "StatefulSet", spec }, config("a")]);
    const kept = ["Namespace shop", "CustomResourceDefinition mice.example.com", "StatefulSet shop/web"];
    expect(await apply([])).toEqual(kept);
    expect(paths()).toHaveLength(kept.length + 1);
    expect(await apply([], { erase: kept.slice(1) })).toEqual(["Namespace shop"]);
    expect(await apply([], { erase: kept })).toEqual([]);
    expect(paths()).toEqual([]);
  });

  test.each([failure(503, "down"), failure(403, "forbidden"), { status: 200, body: "{}" }])(
    "a discovery that fails with $status is not taken to say that the object has gone",
    async (answer) => {
      await apply([definition("v1"), mouse]);
      for (const failing of ["/apis/example.com", "/apis/example.com/v1"]) {
        server.intercept = (_, path) => (path === failing ? answer : undefined);
        await expect(apply([definition("v1")])).rejects.toThrow();
      }
      server.intercept = () => undefined;
      await apply([definition("v1")]);
      expect(paths()).not.toContain(mousePath);
    },
  );

  test("an object is pruned in the version that is served now, and forgotten if its kind has gone", async () => {
    await apply([definition("v1"), mouse]);
    const servedPath = mousePath.replace("/v1/", "/v2/");
    server.applied.set(servedPath, server.applied.get(mousePath));
    await apply([definition("v2")]);
    expect(writes()).toContain(`DELETE ${servedPath}`);

    await apply([definition("v1"), mouse]);
    for (const path of paths()) if (path !== recordPath) server.applied.delete(path);
    await apply([]);
    expect(paths()).toEqual([]);
  });
});

describe("what an earlier release applied", () => {
  const digestsOnly = {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: "keelson-applied-shop", namespace: "kube-system" },
    data: { manifests: "0123456789abcdef fedcba9876543210" },
  };

  test.each([
    { release: "with no record", record: [] },
    { release: "with a record of digests", record: [digestsOnly] },
  ])("$release is adopted with its pod template as it was, and can be pruned", async ({ record }) => {
    for (const object of [config("a"), web, ...record]) await api.apply(object);
    const { uid } = server.applied.get(webPath).metadata;
    await apply([config("a"), web]);
    expect(server.applied.get(webPath).metadata.uid).toBe(uid);
    expect(server.applied.get(webPath).spec).toEqual(web.spec);
    expect(said).toEqual([]);
    await apply([]);
    expect(paths()).toEqual([]);
  });

  test("is removed by the names that it had, if the set is no longer wanted", async () => {
    for (const object of [config("a"), digestsOnly]) await api.apply(object);
    server.put(webPath, web);
    await dropApplied(newLeader(), api, "shop", [config("a"), web]);
    expect(paths()).toEqual([webPath]);
  });
});
