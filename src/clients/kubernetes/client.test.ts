import { expect, test } from "vitest";
import { Kubernetes } from "./client.ts";
import { whyNoPods, whyNotReady, whyStillThere } from "./reasons.ts";

/** A client whose server has these documents, and accepts every change. */
function serving(documents = {}) {
  const calls = [];
  const request = async ({ url, method }) => {
    const { pathname } = new URL(url);
    calls.push(`${method} ${pathname}`);
    const document = method === "GET" ? documents[pathname] : {};
    if (typeof document === "number") return { status: document, body: "{}" };
    return { status: document ? 200 : 404, body: JSON.stringify(document ?? {}) };
  };
  return { calls, api: new Kubernetes({ request, watch() {} }, { server: "https://server", ca: "" }) };
}

const apiVersion = "gateway.networking.k8s.io/v1";
const resources = [
  { name: "gateways/status", kind: "Gateway", namespaced: true },
  { name: "gateways", kind: "Gateway", namespaced: true },
  { name: "gatewayclasses", kind: "GatewayClass", namespaced: false },
];

test("a kind's plural and scope come from discovery, which is asked once", async () => {
  const { api, calls } = serving({ [`/apis/${apiVersion}`]: { resources } });
  await api.apply({ apiVersion, kind: "Gateway", metadata: { name: "a", namespace: "shop" } });
  await api.apply({ apiVersion, kind: "GatewayClass", metadata: { name: "b", namespace: "shop" } });
  expect(calls).toEqual([
    `GET /apis/${apiVersion}`,
    `PATCH /apis/${apiVersion}/namespaces/shop/gateways/a`,
    `PATCH /apis/${apiVersion}/gatewayclasses/b`,
  ]);
});

test("a kind that the server lacks is named, and is found once it has been defined", async () => {
  const documents = {};
  const { api } = serving(documents);
  const gateway = { apiVersion, kind: "Gateway", metadata: { name: "a" } };
  await expect(api.apply(gateway)).rejects.toThrow(`has no kind Gateway in ${apiVersion}`);
  documents[`/apis/${apiVersion}`] = { resources };
  expect(await api.locate(gateway)).toBe(`/apis/${apiVersion}/namespaces/default/gateways/a`);
});

const metadata = { name: "web", namespace: "shop", uid: "now" };
const withEvents = (events) => serving({ "/api/v1/namespaces/shop/events": events }).api;
const event = (resourceVersion, type, reason, uid = "now") => ({
  metadata: { resourceVersion },
  involvedObject: { uid },
  type,
  reason,
  message: "so",
});

test("a pod's reason is its last warning, and none of an earlier pod with its name", async () => {
  const items = [event("10", "Warning", "FailedMount"), event("9", "Warning", "Old"), event("11", "Normal", "Pulling")];
  const api = withEvents({ items: [...items, event("12", "Warning", "Other", "earlier")] });
  expect(await whyNotReady(api, { metadata })).toBe("FailedMount: so");
});

test("a pod's conditions still speak for someone who may not read events", async () => {
  const conditions = [{ type: "Ready", status: "False", reason: "ContainersNotReady", message: "web" }];
  expect(await whyNotReady(withEvents(403), { metadata, status: { conditions } })).toBe("ContainersNotReady: web");
});

test("a StatefulSet's reason comes from its events, and a deleted object's from its finalizers", async () => {
  const api = withEvents({ items: [event("1", "Warning", "FailedCreate")] });
  expect(await whyNoPods(api, { kind: "StatefulSet", metadata })).toBe("FailedCreate: so");
  const held = { metadata: { ...metadata, finalizers: ["example.com/hold"] } };
  expect(await whyStillThere(api, { kind: "Pod" }, held)).toBe("held by the finalizer example.com/hold");
});

test("a namespace that will not go says what remains in it", async () => {
  const conditions = [
    { type: "NamespaceDeletionContentFailure", status: "False", reason: "ContentDeleted" },
    { type: "NamespaceContentRemaining", status: "True", reason: "SomeResourcesRemain", message: "pods has 1" },
  ];
  const namespace = { metadata: { name: "shop" }, status: { conditions } };
  expect(await whyStillThere(serving().api, { kind: "Namespace" }, namespace)).toBe("SomeResourcesRemain: pods has 1");
});
