import fc from "fast-check";
import { beforeEach, expect, test } from "vitest";
import { checkWithEngine } from "../../engines/index.ts";
import { keepFormerSecrets } from "../../model/access/change-events.ts";
import { applicationDataOf, applicationDataSchema, restoreApplicationData } from "../../model/backup/applications.ts";
import { readJujuMeta } from "../../model/charm-meta/juju-metadata.ts";
import { applyCommit } from "../../model/commits/commit.ts";
import { createCluster } from "../../model/plan/plan.ts";
import { contentFromBase64, contentInBase64 } from "../../model/secrets/content.ts";
import { warnOfUnreadableSecrets } from "../../model/secrets/options.ts";
import { withContent } from "../../model/secrets/revisions.ts";
import { Draft, Snapshot } from "../../model/state/state.ts";
import { machineView } from "../../model/views/visibility.ts";
import { findRelease } from "../../releases/minors.ts";
import { parseSpec } from "../../spec/cluster-file.ts";
import { adoptCharms, removeApplication } from "../edits/applications.ts";
import { setConfig } from "../edits/config.ts";
import { applySpec } from "../edits/edits.ts";
import { describeSecret, listSecrets, revealSecret } from "./listing.ts";
import {
  addUserSecret,
  grantUserSecret,
  removeUserSecret,
  revokeUserSecret,
  updateUserSecret,
} from "./user-secrets.ts";

const files = { "metadata.yaml": "name: web", "config.yaml": "options: {login: {type: secret}}" };
const charms = { web: { blob: { sha256: "web", size: 1 }, meta: readJujuMeta(new Map(Object.entries(files))) } };
const id = "a".repeat(20);
const filed = (password, grants = ["web"]) => ({ filed: { content: { password }, grants } });

let state;
let clock = 0;

/** Returns the edit's changes and warnings, and how many entities it wrote. */
function edit(change) {
  const draft = new Draft(state, ++clock);
  const changes = change(draft);
  for (const { name } of draft.all("machine")) draft.update("machine", name, { node: { name, address: "192.0.2.1" } });
  warnOfUnreadableSecrets(draft);
  keepFormerSecrets(draft);
  const writes = draft.writes();
  state.apply(writes);
  const warnings = draft.events.filter(({ level }) => level === "warning").map(({ message }) => message);
  return { changes, warnings, writes: writes.length };
}

function up(secrets) {
  const file = { name: "test", version: "1.34.3", nodeGroups: { control: { role: "control-plane" } }, secrets };
  const spec = parseSpec({ ...file, applications: { web: { charm: "web" } } }, checkWithEngine);
  return edit((draft) => {
    if (!draft.exists) createCluster(draft, "uuid", spec, findRelease("1.34").upstream);
    adoptCharms(draft, spec, charms);
    return applySpec(draft, spec, "file");
  });
}

const view = () => machineView(state, "control-0").units["web/0"];
const say = (commit) => edit((draft) => applyCommit(draft, "control-0", { unit: "web/0", ...commit }));
const update = (fields) => edit((draft) => updateUserSecret(draft, "login", fields));
const revisions = () => describeSecret(state, "login").revisions.map(({ revision }) => revision);

beforeEach(() => {
  state = new Snapshot();
  up();
  edit((draft) => addUserSecret(draft, id, { name: "login", content: { password: "hunter2" } }));
});

test("an application reads a user's secret only while it is granted, and can never write it", () => {
  expect(view().secrets).toBeUndefined();
  edit((draft) => grantUserSecret(draft, `secret:${id}`, ["web"]));
  expect(view().secrets[id]).toMatchObject({ revision: 1, contents: { 1: { password: "hunter2" } } });
  expect(() => say({ term: 1, secrets: [{ id }] })).toThrow("permission denied");
  edit((draft) => revokeUserSecret(draft, "login", ["web"]));
  expect(view().secrets).toBeUndefined();
});

test("an option takes a name or a URI, and a change that leaves it nothing to read says what to do", () => {
  const set = (login) => edit((draft) => setConfig(draft, "web", { login }));
  expect(set("later").warnings).toEqual([expect.stringContaining("option login names no secret")]);
  expect(view().config).toEqual({});
  expect(set("login").warnings).toEqual([expect.stringContaining("keelson secrets grant test login web")]);
  expect(view().config).toEqual({ login: `secret:${id}` });
  edit((draft) => grantUserSecret(draft, "login", ["web"]));
  expect(set(`secret:${id}`).warnings).toEqual([]);
  expect(edit((draft) => removeUserSecret(draft, "login")).warnings).toHaveLength(1);
  expect(() => set("pass word!")).toThrow("must be a secret's URI or name");
});

test("with autoPrune a revision goes once no unit stays on it", () => {
  edit((draft) => grantUserSecret(draft, "login", ["web"]));
  say({ tracked: { [id]: 1 } });
  for (const password of ["second", "third", "third"]) update({ content: { password }, autoPrune: true });
  expect(revisions()).toEqual([1, 3]);
  say({ tracked: { [id]: 3 } });
  expect([revisions(), revealSecret(state, "login")]).toEqual([[3], { password: "third" }]);
});

test("what a charm says of a user's secret is masked, also once the secret has gone", () => {
  const said = (message) => say({ status: { kind: "active", message } }) && state.get("report", "web/0").status.message;
  expect(said("with hunter2")).toBe("with [redacted]");
  update({ content: { password: "swordfish" } });
  edit((draft) => removeUserSecret(draft, "login"));
  expect(said("hunter2 or swordfish")).toBe("[redacted] or [redacted]");
});

test("the file's secrets follow the file, and those of commands are left alone", () => {
  expect(up(filed("one-one")).changes).toMatchObject([{ action: "add", kind: "secret", name: "filed" }]);
  const { uri } = describeSecret(state, "filed");
  expect(up(filed("one-one"))).toMatchObject({ changes: [], writes: 0 });
  expect(JSON.stringify(up(filed("two-two")).changes)).toMatch(
    /^(?!.*(one-one|two-two)).*secrets.filed.content.password/,
  );
  expect(describeSecret(state, "filed")).toMatchObject({ uri, revision: 2, grants: [{ reader: "web" }] });
  expect(() => edit((draft) => removeUserSecret(draft, "filed"))).toThrow("follows the cluster file");
  expect(up().changes).toMatchObject([{ action: "remove", name: "filed", confirm: "erases the secret" }]);
  expect(listSecrets(state).map(({ name }) => name)).toEqual(["login"]);
  expect(up({ login: filed("three").filed }).changes[0].confirm).toContain("a command made");
});

test("an application that takes a removed one's name inherits no grant", () => {
  up(filed("one-one"));
  edit((draft) => grantUserSecret(draft, "login", ["web"]));
  edit((draft) => removeApplication(draft, "web", true));
  expect(listSecrets(state).flatMap(({ grants }) => grants)).toEqual([]);
});

test("a backup gives each secret back whole, under its id", () => {
  up(filed("one-one"));
  const secret = { owner: "web", revision: 1, contents: { 1: { key: "x" } }, grants: {} };
  say({
    term: 1,
    secrets: [{ id: "own", secret: { ...secret, expiries: { 1: 5 }, rotation: "daily", rotatesAt: 9 } }],
  });
  const [before, saved] = [listSecrets(state), JSON.stringify(applicationDataOf(state))];
  state = new Snapshot();
  up(filed("one-one"));
  edit((draft) => restoreApplicationData(draft, applicationDataSchema.parse(JSON.parse(saved))));
  expect(listSecrets(state)).toEqual(before);
});

test.each([
  [(draft) => addUserSecret(draft, "other", { name: "login", content: { key: "x" } }), "already exists"],
  [(draft) => addUserSecret(draft, "other", { name: "empty" }), "needs a value"],
  [(draft) => addUserSecret(draft, "other", { name: id, content: { key: "x" } }), "taken for an id"],
  [(draft) => updateUserSecret(draft, "login", { content: { No: "x" } }), 'key "No" not valid'],
  [(draft) => updateUserSecret(draft, "login", { content: { key: "x".repeat(1e6) } }), "too large"],
  [(draft) => updateUserSecret(draft, "logon", {}), 'secret "logon" not found'],
  [(draft) => grantUserSecret(draft, "login", ["control"]), "part of the cluster itself"],
  [(draft) => removeUserSecret(draft, "login", [2]), "revision 2 of the secret not found"],
  [() => up(filed("x", ["wed"])), 'unknown application "wed"'],
])("refusal %#", (change, message) => {
  expect(() => edit(change)).toThrow(message);
});

test("any bytes come back as they went in", () => {
  const property = fc.property(fc.oneof(fc.uint8Array(), fc.string({ unit: "binary" })), (value) => {
    const data = { key: Buffer.from(value).toString("base64") };
    expect(contentInBase64(JSON.parse(JSON.stringify(contentFromBase64(data))))).toEqual(data);
  });
  fc.assert(property, { seed: 1 });
});

test("a secret whose owner removes nothing keeps its last ten revisions, and those in use", () => {
  let secret = { revision: 0, contents: {} };
  for (let number = 1; number <= 30; number++) secret = withContent(secret, { key: `${number}` }, [2]);
  expect(Object.keys(secret.contents).join()).toBe("2,22,23,24,25,26,27,28,29,30");
});
