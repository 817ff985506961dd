import { expect, test } from "vitest";
import { toYaml } from "../../../basics/yaml/to-yaml.ts";
import { applySpec } from "../../../controller/edits/edits.ts";
import { createCluster } from "../../../model/plan/plan.ts";
import { Draft, Snapshot } from "../../../model/state/state.ts";
import { releases } from "../../../releases/releases.ts";
import { parseClusterFile, parseSpec } from "../../../spec/cluster-file.ts";
import { asFile } from "../../../spec/export.ts";
import { checkWithEngine } from "../../index.ts";
import { auditLogOf } from "./audit-log.ts";

const policyFile = "apiVersion: audit.k8s.io/v1\nkind: Policy\nomitManagedFields: true\nrules: [{level: Metadata}]\n";
const read = (text) => parseClusterFile(Buffer.from(text), "cluster.yaml", checkWithEngine, () => policyFile);
const specWith = (kubernetes) => read(`name: demo\nnodeGroups: {control: {role: master}}\nkubernetes: {${kubernetes}}`);
const oidc = (more = "") => `oidc: {issuer: "https://id.example", clientId: kubernetes, ${more}}`;

test.each([
  "audit: true",
  "audit: false",
  "audit: {policy: {file: audit.yaml}}",
  "audit: {policy: {omitManagedFields: true, rules: [{level: None, resources: [{group: ''}]}]}}",
  oidc('access: {"cn=ops,dc=example": admin, "/a b": Read}'),
])("%s survives the controller and an export", (text) => {
  const spec = specWith(text);
  expect(parseSpec(JSON.parse(JSON.stringify(spec)), checkWithEngine)).toEqual(spec);
  expect(read(toYaml(asFile(spec)))).toEqual(spec);
});

test.each([
  ["audit: maybe", "expected true or false"],
  ["audit: {policy: {}}", "it has no rules"],
  ["audit: {policy: {rules: []}}", "rules is empty"],
  [
    "audit: {policy: {rules: [{level: None, user: [a]}]}}",
    'rules[0] has the unknown field "user". Did you mean "users"?',
  ],
  ["audit: {policy: {rules: [{level: None}, {level: all}]}}", "rules[1].level must be None or Metadata"],
  ["audit: {policy: {rules: [{level: None, resources: [pods]}]}}", "rules[0].resources[0] must be a map"],
  ["audit: true, apiServer: {args: {audit-policy-file: /a}}", "cannot be set beside your flag audit-policy-file"],
  [`${oidc()}, apiServer: {args: {oidc-username-prefix: "-"}}`, "beside your flag oidc-username-prefix"],
  [`${oidc()}, apiServer: {args: {authentication-config: /a}}`, "beside your flag authentication-config"],
  [oidc("ca: ca.pem"), "holds no PEM certificate. For a file, write {file: PATH}"],
  [oidc("access: {ops: root}"), 'unknown value "root"'],
  ['oidc: {issuer: "http://id.example", clientId: a}', "It must be https"],
  ['oidc: {issuer: "https://me:hush@id.example", clientId: a}', "cannot hold a login"],
  ['oidc: {issuer: "https://id.example/.well-known/openid-configuration", clientId: a}', "must be the issuer itself"],
  ['oidc: {issuer: "https://id.example"}', "clientId: is missing"],
])("%s is refused", (text, message) => {
  expect(() => specWith(text)).toThrow(message);
});

test.each([
  ["", "audit: true", []],
  ["", "audit: false", ["control"]],
  ["audit: true", "audit: {policy: {file: audit.yaml}}", ["control"]],
  ["", oidc(), ["control"]],
  [oidc(), oidc("usernameClaim: sub, access: {ops: admin}"), []],
])("going from %j to %j restarts the API servers of %j", (before, after, groups) => {
  const draft = new Draft(new Snapshot(), 0);
  createCluster(draft, "uuid", specWith(before), releases.at(-1).upstream);
  applySpec(draft, specWith(before), "file");
  const restarts = applySpec(draft, specWith(after), "file").filter(({ kind }) => kind === "restart");
  expect(restarts.map(({ name }) => name)).toEqual(groups);
});

test("a log that the user's flags have moved is not looked for", () => {
  expect(() => auditLogOf(specWith("apiServer: {args: {audit-log-path: '-'}}"))).toThrow("your flag audit-log-path");
});
