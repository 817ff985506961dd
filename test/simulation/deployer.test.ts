/** What add-ons with pods share, against the model of the API server: their definitions, and their removal. */
import { beforeEach, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { definitionsIn, ownDefinitions } from "../../src/addons/definitions.ts";
import { defineDeployer, keepFoundation } from "../../src/addons/deployer.ts";
import { Kubernetes } from "../../src/clients/kubernetes/client.ts";
import { keepApplied } from "../../src/clients/kubernetes/manifests.ts";
import { FakeClock } from "../../src/testing/fake-clock.ts";
import { FakeKubernetes } from "./kubernetes.ts";

const definitionOf = (kind, plural, group = "example.com") => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `${plural}.${group}` },
  spec: { group, scope: "Namespaced", names: { kind, plural }, versions: [{ name: "v1", storage: true }] },
});
const [mice, cats] = [definitionOf("Mouse", "mice"), definitionOf("Cat", "cats")];
const settings = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "pets", namespace: "kube-system" } };
const file = { name: "pets-definitions", group: "example.com", url: () => "https://pets.example/install.yaml" };
const pathOf = ({ metadata }) => `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${metadata.name}`;

let server;
let api;
let host;
let events;
let download;

const newPass = () => ({ afresh: true, host, log: { event: (text) => events.push(text) }, memory: new Map() });

async function install() {
  const context = newPass();
  const own = await ownDefinitions(context, api, "pets-foundation", file, "1.0.0");
  await keepFoundation(context, api, "pets", "kube-system", own);
  await keepApplied(context, api, "pets", [settings]);
}

const charm = defineDeployer({
  name: "pets",
  field: "pets",
  options: {},
  pods: { namespace: "kube-system", labels: { app: "pets" } },
  keep: async () => ({ message: "" }),
});

function remove(isEnding) {
  const endpoints = { "kube-api": { name: "kube-api", apiServer: "https://server", isEnding } };
  return charm.remove({ ...newPass(), config: {}, unit: { leader: false }, endpoints, describes() {} });
}

/** The model answers for single objects, and so the lists are made here. */
async function request({ method, url, body }) {
  const [, plural] = /\/(mice|cats|pods)$/.exec(new URL(url).pathname) ?? [];
  if (!plural) return server.answer(method, url, body);
  const paths = [...server.applied.keys()].filter((path) => path.includes(`/${plural}/`));
  return { status: 200, body: JSON.stringify({ items: await Promise.all(paths.map((path) => api.get(path))) }) };
}

beforeEach(() => {
  server = new FakeKubernetes({ clock: new FakeClock() });
  events = [];
  download = [mice, cats].map((each) => stringify(each)).join("---\n");
  host = {
    now: () => 0,
    watch() {},
    request,
    certificate: async () => ({ ca: "", identity: "" }),
    artifact: async (id) => id,
    read: () => download,
  };
  api = new Kubernetes(host, { server: "https://server", ca: "" });
});

describe("upstream's file", () => {
  test("gives only the definitions of its own group, without what a generator leaves in them", async () => {
    const generated = { ...mice, metadata: { ...mice.metadata, creationTimestamp: null }, status: {} };
    const documents = [settings, generated, definitionOf("Dog", "dogs", "other.example")].map((each) =>
      stringify(each),
    );
    expect(await definitionsIn(`# A comment.\n---\n${documents.join("---\n")}---\n`, file.group)).toEqual([mice]);
  });

  test.each(["<html>Please log in</html>", "", "a: [b"])(
    "is refused if it is %j, and nothing is pruned",
    async (text) => {
      await install();
      download = text;
      await expect(install()).rejects.toThrow("what came from https://pets.example/install.yaml defines nothing");
      expect(await api.get(pathOf(mice))).toBeDefined();
    },
  );
});

test("a definition that someone else has installed is neither changed nor removed", async () => {
  await api.apply({ ...cats, metadata: { ...cats.metadata, labels: { "keelson.io/set": "manifests" } } });
  const theirs = await api.get(pathOf(cats));
  await install();
  await remove(true);
  expect(await api.get(pathOf(cats))).toEqual(theirs);
  expect(await api.get(pathOf(mice))).toBeUndefined();
});

test("a definition stays while a user has an object of its kind, and an event says so", async () => {
  await install();
  await api.apply({ apiVersion: "example.com/v1", kind: "Mouse", metadata: { name: "jerry", namespace: "default" } });
  expect(await remove(true)).toMatchObject({ kind: "terminated" });
  expect(await api.get(pathOf(mice))).toBeDefined();
  expect(await api.get(pathOf(cats))).toBeUndefined();
  expect(events).toEqual(["kept CustomResourceDefinition mice.example.com for the sake of Mouse default/jerry"]);
});

test("a unit that leaves with its control plane takes nothing away", async () => {
  await install();
  const before = [...server.applied.keys()];
  expect(await remove(false)).toMatchObject({ kind: "terminated" });
  expect([...server.applied.keys()]).toEqual(before);
});
