import { describe, expect, test } from "vitest";
import { Relation } from "../sdk/relation.ts";
import { member, relationView } from "../testing/harness.ts";
import { kubeControl } from "./kube-control.ts";

function bind(side, view) {
  const relation = new Relation("1", relationView("kube-control", view), true);
  const api = side.bind({ name: "kube-control", relations: [relation], leads: true });
  return { api, relation, flags: side.flags(api) };
}

const asking = (nodeName, more = {}) =>
  member({ kubelet_user: `system:node:${nodeName}`, auth_group: "system:nodes", ...more }, { nodeName });
const tokens = { kubelet: "k", proxy: "p", client: "c", serial: 1, epoch: 0 };

describe("the provider", () => {
  const flags = (view) => bind(kubeControl.provider, view).flags;

  test("has no state but `departed` while nobody is joined", () => {
    expect(flags({ goal: { "w/0": "alive" } })).toEqual([]);
    expect(flags({ departed: { "w/0": { nodeName: "a" } } })).toEqual([
      "endpoint.kube-control.departed",
      "kube-control.departed",
    ]);
  });

  test("lists its states in both spellings", () => {
    expect(flags({ members: { "w/0": asking("a", { gpu: "true" }) } })).toEqual([
      "endpoint.kube-control.joined",
      "kube-control.connected",
      "endpoint.kube-control.gpu.available",
      "kube-control.gpu.available",
      "endpoint.kube-control.auth.requested",
      "kube-control.auth.requested",
    ]);
  });

  test.each([
    [["false", "true"], true],
    [["False", "True"], true],
    [["False", ""], false],
  ])("sees a GPU on any worker: %j", ([first, second], expected) => {
    const members = { "w/0": member({ gpu: first }), "w/1": member({ gpu: second }) };
    expect(flags({ members }).includes("kube-control.gpu.available")).toBe(expected);
  });

  test.each([{ kubelet_user: "system:node:a" }, { auth_group: "system:nodes" }])(
    "does not take %j for a request",
    (data) => {
      expect(bind(kubeControl.provider, { members: { "w/0": member(data) } }).api.pending).toEqual([]);
    },
  );

  test("answers one worker alone, and leaves the other pending", () => {
    const members = { "w/0": asking("a"), "w/1": asking("b") };
    const { api, relation } = bind(kubeControl.provider, { members });
    api.pending[0].grant(tokens);
    const { addressed, ...others } = relation.writes();
    expect(addressed).toEqual({
      "w/0": expect.objectContaining({ kubelet_token: "k", proxy_token: "p", client_token: "c" }),
    });
    expect(others).toEqual({});
    expect(bind(kubeControl.provider, { members, sent: addressed }).api.pending.map(({ unit }) => unit)).toEqual([
      "w/1",
    ]);
  });

  test.each([{ kubelet_user: "system:node:b" }, { auth_group: "system:masters" }])("does not allow %j", (data) => {
    expect(bind(kubeControl.provider, { members: { "w/0": asking("a", data) } }).api.workers[0].requestIsAllowed).toBe(
      false,
    );
  });
});

describe("the requirer", () => {
  const dns = (data) =>
    bind(kubeControl.requirer, { members: { "c/0": member({ "private-address": "192.0.2.9", ...data }) } }).api.dns();

  test("takes DNS from `sdn-ip`, or else from the provider's address", () => {
    expect(dns({ port: "53", domain: "a.local", "sdn-ip": "10.0.0.10" })).toEqual({
      address: "10.0.0.10",
      domain: "a.local",
      port: 53,
    });
    expect(dns({ port: "53", domain: "a.local" }).address).toBe("192.0.2.9");
    expect(dns({ port: "53" })).toBeUndefined();
  });

  test("has credentials only with all three tokens", () => {
    const credentials = (received) => bind(kubeControl.requirer, { received }).api.credentials();
    expect(credentials({ kubelet_token: "k", proxy_token: "p" })).toBeUndefined();
    expect(credentials({ kubelet_token: "k", proxy_token: "p", client_token: "c" })).toMatchObject({
      kubelet: "k",
      proxy: "p",
      client: "c",
    });
  });

  test("stays at the version of the slowest control plane", () => {
    const members = { "c/0": member({ version: "1.34.3" }), "c/1": member({ version: "1.33.10" }) };
    expect(bind(kubeControl.requirer, { members }).api.allowedVersion("1.34.3")).toBe("1.33.10");
  });
});
