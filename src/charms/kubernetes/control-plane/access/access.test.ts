import { expect, test } from "vitest";
import { auditing } from "./audit.ts";
import { defaultAuditPolicy, mayLogSecrets } from "./audit-policy.ts";
import { groupBindings, watchProvider } from "./oidc.ts";

const noAddons = { groups: [], secretWatchers: [] };
const secrets = [{ group: "", resources: ["secrets"] }];
const guard = {
  level: "Metadata",
  resources: [{ resources: ["secrets", "*/token"] }, { group: "authentication.k8s.io" }],
};

test("Keelson's policy logs no body that holds a secret", () => {
  expect(mayLogSecrets(defaultAuditPolicy(noAddons))).toBe(false);
});

test.each([
  [[{ level: "Metadata" }], false],
  [[{ level: "Request" }], true],
  [[{ level: "RequestResponse", resources: [{ group: "apps" }] }], false],
  [[{ level: "RequestResponse", nonResourceURLs: ["*"] }], false],
  [[{ level: "RequestResponse", resources: [{ resources: ["serviceaccounts/*"] }] }], true],
  [[{ level: "Request", resources: [{ resources: ["serviceaccounts/*"] }] }], false],
  [[{ level: "Metadata", resources: secrets }, { level: "Request" }], true],
  [[guard, { level: "RequestResponse" }], false],
  [[{ ...guard, verbs: ["get"] }, { level: "RequestResponse" }], true],
])("whether the rules %j may log a secret is %s", (rules, verdict) => {
  expect(mayLogSecrets({ rules })).toBe(verdict);
});

test("a user who names a policy by its flag gets no file that they did not ask for", () => {
  expect(auditing({}, "audit-policy-file=/own.yaml audit-webhook-config-file=/hook", noAddons)).toEqual({
    flags: [],
    files: [],
  });
  expect(auditing({}, "audit-webhook-config-file=/hook", noAddons).files).toHaveLength(1);
});

test("only the levels that some group has get bindings", () => {
  const named = (access) =>
    groupBindings({ access }).map(({ metadata, subjects }) => [metadata.name, ...subjects.map(({ name }) => name)]);
  expect(named({})).toEqual([]);
  expect(named({ "system:authenticated": "read" })).toEqual([
    ["keelson:oidc:readers", "oidc:system:authenticated"],
    ["keelson:oidc:readers:nodes", "oidc:system:authenticated"],
  ]);
});

test.each([
  [{ status: 200, body: '{"issuer":"https://id.example"}' }, undefined],
  [{ status: 200, body: '{"issuer":"https://id.example/"}' }, 'calls itself "https://id.example/"'],
  [{ status: 200, body: "<html>" }, "answers 200, and not with a provider's settings"],
  [{ status: 0, body: "timed out" }, "cannot be reached (timed out)"],
])("a provider that answers %j is asked once a minute, and each pass warns of %j", async (answer, warning) => {
  const warnings = [];
  let now = 0;
  let requests = 0;
  const host = { now: () => now, read: () => undefined, request: async () => ++requests && answer };
  const context = { host, log: { warn: (text) => warnings.push(text) }, memory: new Map() };
  for (now of [0, 30_000, 60_000]) await watchProvider(context, { issuer: "https://id.example" });
  expect(requests).toBe(2);
  expect(warnings).toEqual(Array(warning ? 3 : 0).fill(expect.stringContaining(warning ?? "")));
});
