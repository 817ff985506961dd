/** What Juju's facades show to whom, and the log's socket. The real clients are in test/slow. */
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { request } from "node:https";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import WebSocket from "ws";
import { bagId } from "../../src/model/state/entities.ts";
import { charmArchive } from "../support/charmhub.ts";
import { eventually } from "../support/site.ts";
import { assembleTeam, call, cluster } from "./team.ts";

let team;
const as = {};
const state = () => team.controller.clusters.find(cluster);
const change = (edit) => team.controller.deps.store.transact(team.uuid, "test", edit);
const ask = async (who, name, params, id) => {
  const { error, response } = await call(as[who], name, params, id);
  return error ?? response;
};
const entities = (...tags) => ({ entities: tags.map((tag) => ({ tag })) });

beforeAll(async () => {
  team = await assembleTeam();
  for (const who of ["reader", "writer", "admin"]) as[who] = await team.connectAs(who);
});
afterAll(() => team.close());

test("a secret's content is shown to an admin alone, and its existence to a reader", async () => {
  const content = { data: { word: btoa("sesame") } };
  const [{ result: uri }] = (await ask("writer", "Secrets.CreateSecrets", { args: [{ label: "key", content }] }))
    .results;
  await ask("writer", "Secrets.GrantSecret", { label: "key", applications: ["app"] });
  const listed = await ask("reader", "Secrets.ListSecrets", {});
  expect(listed.results).toMatchObject([
    { uri, label: "key", "owner-tag": `model-${team.uuid}`, access: [{ "target-tag": "application-app" }] },
  ]);
  expect(JSON.stringify(listed)).not.toContain(content.data.word);
  const reveal = { "show-secrets": true, filter: { uri } };
  expect(await ask("writer", "Secrets.ListSecrets", reveal)).toBe("permission denied");
  expect((await ask("admin", "Secrets.ListSecrets", reveal)).results[0].value).toEqual(content);
});

test("a command and its output are only for those who could have run it", async () => {
  const { operation, actions } = await ask("admin", "Action.Run", {
    commands: "cat /key",
    units: ["app/leader"],
    machines: ["0"],
  });
  expect(actions.map(({ action }) => action.receiver)).toEqual(["unit-app-0", "machine-0"]);
  expect((await ask("admin", "Action.ListOperations", { machines: ["0"] })).results).toMatchObject([
    { operation, status: "pending" },
  ]);
  expect((await ask("admin", "Action.ListOperations", { status: ["failed"] })).results).toEqual([]);
  const watcher = (await ask("writer", "Client.WatchAll"))["watcher-id"];
  const seen = [
    await ask("writer", "Action.ListOperations", {}),
    await ask("writer", "Action.Operations", entities(operation)),
    await ask("writer", "Action.Actions", entities(actions[0].action.tag)),
    await ask("writer", "AllWatcher.Next", {}, watcher),
  ];
  expect(JSON.stringify(seen)).not.toContain("cat /key");
  expect(await ask("admin", "Action.Run", { commands: "true", units: ["control-0"] })).toContain("not found");
});

test("on local machines, whose root is the controller's, an admin runs no command and fetches no charm", async () => {
  const near = await team.connectAs("admin", team.controller.clusters.find("near").cluster.uuid);
  expect((await call(near, "Action.RunOnAllMachines", { commands: "true" })).error).toBe("permission denied");
  expect((await call(near, "Charms.AddCharm", { url: "ch:ntp-1" })).error).toBe("permission denied");
});

test("an action's progress comes line by line, and once each", async () => {
  const { tag } = (await ask("admin", "Action.Run", { commands: "true", applications: ["app"] })).actions[0].action;
  const log = (...lines) => change((draft) => draft.update("action", tag.slice("action-".length), { log: lines }));
  const messagesOf = ({ changes }) => changes.map((line) => JSON.parse(line).message);
  await log("one");
  const [watch] = (await ask("admin", "Action.WatchActionsProgress", entities(tag))).results;
  const next = ask("admin", "StringsWatcher.Next", {}, watch["watcher-id"]);
  await log("one", "one", "two");
  expect([messagesOf(watch), messagesOf(await next)]).toEqual([["one"], ["one", "two"]]);
});

test("relation data is shown to an admin, and never that of the cluster's own units", async () => {
  await change((draft) => {
    const end = { application: "app", endpoint: "ring", role: "peer", shares: [], cleansUp: false };
    draft.put("relation", "99", { id: "99", interface: "ring", scope: "global", life: "alive", ends: [end] });
    draft.put("bag", bagId("99", "app"), { relation: "99", owner: "app", data: { password: "hunter2" } });
  });
  const dataFor = async (who, tag) =>
    (await ask(who, "Application.UnitsInfo", entities(tag))).results[0].result["relation-data"];
  expect(await dataFor("admin", "unit-app-0")).toMatchObject([
    { endpoint: "ring", ApplicationData: { password: "hunter2" } },
  ]);
  expect(await dataFor("writer", "unit-app-0")).toBeUndefined();
  expect(await dataFor("admin", "unit-control-0")).toBeUndefined();
});

test("`Application.Get` gives the machines' base", async () => {
  await change((draft) => draft.update("machine", "control-0", { system: { name: "debian", version: "13" } }));
  expect((await ask("reader", "Application.Get", { application: "app" })).base).toEqual({
    name: "debian",
    channel: "13/stable",
  });
});

describe("uploads", () => {
  async function put(path, body, headers) {
    const options = { method: "PUT", ca: team.ca, agent: false, auth: team.logins.admin.join(":"), headers };
    const [response] = await once(request(team.url + path, options).end(body), "response");
    return { status: response.statusCode, headers: response.headers, body: await text(response) };
  }

  test("a charm that is put as `juju` does is answered with its URL", async () => {
    const archive = await charmArchive({ "metadata.yaml": "name: other", dispatch: "#!/bin/sh" });
    const { headers } = await put(`/model-${team.uuid}/charms/other-1234567`, archive);
    expect((await ask("reader", "Charms.CharmInfo", { url: headers["juju-curl"] })).meta.name).toBe("other");
  });

  test("a resource must have the SHA-384 that its header gives", async () => {
    const announced = await ask("admin", "Resources.AddPendingResources", {
      tag: "application-new",
      resources: [{ name: "data", type: "file" }],
    });
    const path = `/model/${team.uuid}/applications/new/resources/data?pendingid=${announced["pending-ids"][0]}`;
    const headers = { "content-sha384": createHash("sha384").update("whole").digest("hex") };
    expect(await put(path, "who", headers)).toMatchObject({ status: 400, body: expect.stringContaining("SHA-384") });
    expect((await put(path, "whole", headers)).status).toBe(200);
    expect((await put(path.replace("/new/", "/app/"), "whole", headers)).status).toBe(404);
  });
});

describe("the log's socket", () => {
  const journal = ["connected", "app/0: DEBUG looking", "app/0: CRITICAL it broke", "app/0: plain output"];

  beforeAll(() => {
    team.controller.deps.providers.ssh.spawn = async (_cluster, _machine, command) => {
      const after = Number(/--after-cursor=(\d+)/.exec(command.join(" "))?.[1] ?? -1);
      const entries = journal.map((MESSAGE, index) =>
        JSON.stringify({
          __CURSOR: `${index}`,
          __REALTIME_TIMESTAMP: `${(index + 1) * 1e6}`,
          MESSAGE,
          UNIT: "keelson-agent.service",
        }),
      );
      return spawn("printf", ["%s\\n", ...entries.slice(after + 1)]);
    };
  });

  function open(who, query = "") {
    const address = team.addressOf(team.uuid).replace(/api$/, `log?${query}`);
    const socket = new WebSocket(address, { ca: team.ca, auth: team.logins[who].join(":") });
    const messages = [];
    socket.on("message", (data) => messages.push(String(data)));
    return { socket, messages, ended: once(socket, "close") };
  }

  async function read(query) {
    const { messages, ended } = open("reader", query);
    await ended;
    expect(messages[0]).toBe("{}\n");
    return messages.slice(1).map((message) => JSON.parse(message));
  }

  test("gives each line its entity, level and module", async () => {
    expect((await read("noTail=true")).map(({ tag, sev, mod, msg }) => [tag, sev, mod, msg])).toEqual([
      ["machine-0", "INFO", "keelson.agent", "connected"],
      ["unit-app-0", "DEBUG", "unit.app/0.juju-log", "looking"],
      ["unit-app-0", "ERROR", "unit.app/0.juju-log", "it broke"],
      ["unit-app-0", "INFO", "unit.app/0", "plain output"],
    ]);
  });

  test.each([
    ["noTail=true&backlog=1", ["plain output"]],
    ["noTail=true&backlog=1&level=WARNING", ["it broke"]],
    ["backlog=1&replay=true&maxLines=2", ["connected", "looking"]],
    ["noTail=true&includeEntity=unit-app-*&excludeModule=unit.app/0.juju-log", ["plain output"]],
    ["noTail=true&excludeEntity=unit-app-0", ["connected"]],
    ["noTail=true&includeModule=keelson&includeModule=unit.app", ["connected"]],
    ["noTail=true&startTime=1970-01-01T00:00:03.5Z", ["plain output"]],
    ["noTail=true&includeLabel=http", []],
  ])("%s", async (query, messages) => {
    expect((await read(query)).map(({ msg }) => msg)).toEqual(messages);
  });

  test.each(["backlog=-1", "level=LOUD", "noTail=perhaps", "startTime=soon"])("%s is refused", async (query) => {
    const { messages, ended } = open("reader", query);
    await ended;
    expect(messages.map((message) => JSON.parse(message).error.code)).toEqual(["not valid"]);
  });

  test.each(["nobody", "stranger", "machine", "operator"])("%s may not read it", async (who) => {
    await expect(open(who).ended).rejects.toThrow("401");
  });

  test("a user has only so many at once", async () => {
    const sockets = Array.from({ length: 8 }, () => open("admin").socket);
    await Promise.all(sockets.map((socket) => once(socket, "open")));
    await expect(open("admin").ended).rejects.toThrow("503");
    for (const socket of sockets) socket.close();
    await eventually(() => open("admin", "noTail=true").ended);
  });

  test("follows the log until the reader's access ends", async () => {
    const { messages, ended } = open("reader", "backlog=1");
    await eventually(() => expect(messages).toHaveLength(2));
    journal.push("app/0: INFO later");
    await eventually(() => expect(messages.at(-1)).toContain("later"));
    expect(messages).toHaveLength(3);
    await team.controller.users.setGrant("the-reader", state().cluster.uuid, undefined);
    await ended;
  });
});
