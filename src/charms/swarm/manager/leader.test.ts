import { describe, expect, test } from "vitest";
import { isReachable } from "../../../clients/docker/objects.ts";
import { Harness, member, relationView } from "../../../testing/harness.ts";
import { settingsFile } from "../node/state.ts";
import { swarmManager } from "./charm.ts";
import { obstacleToDemoting } from "./membership.ts";

function node(name, role, { reachable = true, ...more } = {}) {
  const status = role === "manager" && {
    ManagerStatus: { Reachability: reachable ? "reachable" : "unreachable", Addr: `${name}:2377` },
  };
  const Labels = {
    "keelson.io/labels": '["juju-application"]',
    "juju-application": role === "manager" ? "managers" : "workers",
  };
  const common = {
    ID: `id-${name}`,
    CreatedAt: "2000-01-01",
    Version: { Index: 1 },
    Description: { Hostname: name },
    Status: { State: "ready" },
  };
  return { ...common, Spec: { Role: role, Availability: "active", Labels }, ...status, ...more };
}

const unit = (name, data = {}, more = {}) => member(data, { nodeName: name, ...more });

/** One pass of the leader, on node-0, against a daemon that has these other nodes. */
async function lead(others, { peers = {}, workers = {} }, refuse = () => undefined) {
  const harness = new Harness(swarmManager);
  const changes = [];
  const answers = {
    "/info": { Swarm: { NodeID: "id-node-0", LocalNodeState: "active", ControlAvailable: true } },
    "/nodes": [node("node-0", "manager"), ...others],
    "/tasks": [],
    "/swarm": {
      ID: "swarm",
      CreatedAt: "1970-01-01T00:00:01Z",
      Version: { Index: 1 },
      Spec: { Labels: { "keelson.io/keys": "uuid 0" } },
      JoinTokens: { Worker: "for-workers", Manager: "for-managers" },
    },
  };
  harness.system.files.set(settingsFile, "{}");
  harness.system.outside.request = ({ url, method = "GET", body }) => {
    const path = new URL(url).pathname;
    if (method !== "GET") changes.push(`${method} ${path} ${JSON.parse(body ?? "{}").Role ?? ""}`.trim());
    return (method !== "GET" && refuse()) || { status: 200, body: JSON.stringify(answers[path] ?? {}) };
  };
  const own = {
    ownData: { "node-id": "id-node-0" },
    ownApplicationData: { founded: "True", swarm: "swarm 1000" },
    received: { state: "id-node-0 ready" },
  };
  const relations = {
    peers: relationView("peers", { application: "managers", ...own, ...peers }),
    swarm: relationView("swarm", { application: "workers", ...workers }),
    docker: relationView("docker", { members: { "docker/0": member({ socket: "/docker.sock" }) } }),
  };
  const pass = () => harness.pass({ name: "managers/0", application: "managers", term: 1, relations });
  return { commit: await pass(), changes, harness, pass };
}

test("the manager's token goes to one new manager at a time, and never to a worker or a node that has joined", async () => {
  const { commit } = await lead([node("w0", "worker")], {
    peers: { members: { "managers/1": unit("m1"), "managers/2": unit("m2") } },
    workers: {
      members: { "workers/0": unit("w0", { "node-id": "id-w0" }), "workers/1": unit("w1") },
      sent: { "workers/0": { "join-token": "old" } },
    },
  });
  const { peers, swarm } = commit.relations;
  expect(
    Object.entries(peers.addressed).flatMap(([name, data]) => (data["join-token"] ? [[name, data["join-token"]]] : [])),
  ).toEqual([["managers/1", "for-managers"]]);
  expect(swarm.addressed).toEqual({
    "workers/0": { "join-token": "", state: "id-w0 ready" },
    "workers/1": { "join-token": "for-workers", managers: "node-0:2377" },
  });
  expect([swarm.application, swarm.unit, peers.application]).toEqual([undefined, undefined, undefined]);
});

test("a worker that claims another's node gets nothing done to it", async () => {
  const { changes } = await lead([], {
    workers: {
      config: { labels: "a=b" },
      members: { "workers/0": unit("w0", { "node-id": "id-node-0", drain: "leave" }) },
    },
  });
  expect(changes).toEqual([]);
});

test("a dead manager is demoted, and removed only once the quorum has let it go; a node that others joined is left", async () => {
  const peers = { departed: { "managers/1": { nodeName: "m1" } } };
  const foreign = node("theirs", "worker", { Spec: { Role: "worker" } });
  const demoted = { ...node("m1", "manager"), Spec: { Role: "worker" } };
  const steps = [];
  for (const nodes of [[node("m1", "manager")], [demoted], [node("m1", "worker")], []]) {
    const { changes, commit } = await lead([foreign, ...nodes], { peers });
    steps.push([...changes, ...(commit.relations.peers.acknowledged ?? [])]);
  }
  expect(steps).toEqual([
    ["POST /nodes/id-m1/update worker"],
    [],
    ["DELETE /nodes/id-m1"],
    ["POST /swarm/update", "managers/1"],
  ]);
});

test("the nameless node of a failed join is removed, but not while one of ours is joining", async () => {
  const stub = node("", "worker", { ID: "stub", Spec: { Role: "worker" } });
  expect((await lead([stub], {})).changes).toEqual(["DELETE /nodes/stub"]);
  expect((await lead([stub], { workers: { members: { "workers/0": unit("w0") } } })).changes).toEqual([]);
});

test("a label that cannot be set is tried for 180 s, and is then an error that names it and the cause", async () => {
  const workers = { config: { labels: "tier=web" }, members: { "workers/0": unit("w0", { "node-id": "id-w0" }) } };
  const { commit, harness, pass } = await lead([node("w0", "worker")], { workers }, () => ({
    status: 500,
    body: '{"message": "disk full"}',
  }));
  expect(commit.status.kind).toBe("maintenance");
  await harness.clock.advance(180_000);
  expect((await pass()).status).toMatchObject({
    kind: "blocked",
    message: "could not set label tier on node w0: disk full",
  });
});

describe("a manager is demoted only if the rest keep a quorum, and no other change is under way", () => {
  const self = node("self", "manager");
  const up = node("up", "manager");
  const down = node("down", "manager", { reachable: false });
  test.each([
    [[up], undefined],
    [[up, up, up, down], undefined],
    [[], "another manager to take over"],
    [[up, down], expect.stringContaining("which is no quorum (not healthy: down)")],
    [[up, { ...up, Spec: { Role: "worker" } }], "another manager to finish joining or leaving"],
  ])("%#", (others, obstacle) => {
    const nodes = [self, ...others];
    const quorum = nodes.map((each) => ({ node: each.Description.Hostname, healthy: isReachable(each) }));
    expect(obstacleToDemoting(nodes, quorum, self)).toEqual(obstacle);
  });
});
