/** A controller with three clusters and a user of each kind. The stranger is the admin of another cluster. */

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import { Blobs } from "../../src/artifacts/blobs.ts";
import { CharmBlobs } from "../../src/artifacts/charm-blobs.ts";
import { asSuperuser } from "../../src/controller/edits/request.ts";
import { versionsOf } from "../../src/rpc/envelope.ts";
import { sha256 } from "../../src/system/digest.ts";
import { eventually } from "../support/site.ts";
import { jujuCharm, serve } from "./served.ts";

export const superusers = ["superuser"];
export const admins = ["admin", ...superusers];
export const writers = ["writer", ...admins];
export const readers = ["reader", ...writers];

export const cluster = "ours";
export const password = "open sesame";

const charm = jujuCharm({
  "metadata.yaml": "name: app",
  "config.yaml": "options: {motto: {}, tone: {default: plain}}",
});

export function specOf(name, more = {}) {
  return {
    name,
    provider: "ssh",
    nodeGroups: { control: { role: "control-plane", hosts: [name] } },
    applications: { app: { charm: "/app" } },
    network: { proxy: { http: "http://me:sesame@proxy.test" } },
    ...more,
  };
}

export const local = specOf("near", { provider: "local", nodeGroups: { control: { role: "control-plane" } } });

export function call({ send }, name, params = {}, id = undefined) {
  const [type, request] = name.split(".");
  return send({ type, request, version: versionsOf(type)[0], params, id });
}

function giveFiles(deps, directory) {
  const blobs = new Blobs(directory);
  deps.charms = new CharmBlobs(blobs);
  deps.charms.read = async (digest) => ({ ...charm, blob: { sha256: digest, size: 1 } });
  deps.clusterFiles.blobsOf = () => blobs;
  deps.clusterFiles.directoryOf = () => directory;
  deps.artifacts.blobs.pathOf = () => import.meta.filename;
}

export async function assembleTeam() {
  const served = await serve("1.0.0");
  const { clusters, users, deps } = served.controller;
  const directory = mkdtempSync(join(tmpdir(), "keelson-"));
  giveFiles(deps, directory);
  for (const spec of [specOf(cluster), specOf("theirs"), local])
    await clusters.apply(spec, { actor: "test", levelOn: asSuperuser, confirmed: true, charms: { app: charm } });
  const state = clusters.find(cluster);
  const { uuid } = state.cluster;
  await eventually(() => expect(state.get("machine", "control-0").node).toBeDefined());

  const logins = { nobody: [""] };
  const grants = {
    reader: [cluster, "read"],
    writer: [cluster, "write"],
    admin: [cluster, "admin"],
    stranger: ["theirs", "admin"],
    superuser: [],
  };
  for (const [who, [name, level]] of Object.entries(grants)) {
    await users.add(`the-${who}`, password, !name);
    if (name) await users.setGrant(`the-${who}`, clusters.find(name).cluster.uuid, level);
    logins[who] = [`user-the-${who}`, await users.tokens.issue(`the-${who}`, 3_600_000)];
  }
  await users.setGrant("the-admin", clusters.find("near").cluster.uuid, "admin");
  await deps.store.transact(uuid, "test", (draft) => draft.put("password", "app", { hash: sha256("operating") }));
  logins.machine = Object.values(served.controller.logins.ofMachine(uuid, state.get("machine", "control-0")));
  logins.operator = ["application-app", "operating"];

  return {
    ...served,
    uuid,
    logins,
    /** On the cluster's own path, for those who may log in there. */
    connectAs: (who, model = who === "stranger" ? undefined : uuid) => served.open(model, ...logins[who]),
    async close() {
      await served.close();
      rmSync(directory, { recursive: true, force: true });
    },
  };
}
