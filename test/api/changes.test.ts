/** The level that each change to a cluster needs, and what is kept of who made it. */

import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { asSuperuser } from "../../src/controller/edits/request.ts";
import { sha256 } from "../../src/system/digest.ts";
import { jujuCharm } from "./served.ts";
import { admins, assembleTeam, call, cluster, local, readers, specOf, superusers, writers } from "./team.ts";

let team;
beforeAll(async () => {
  team = await assembleTeam();
});
afterAll(() => team.close());

async function whoMay(method, params) {
  const allowed = [];
  for (const who of readers) {
    const { error } = await call(await team.connectAs(who), method, { ...params, dryRun: true });
    if (error) expect(error).toBe("permission denied");
    else allowed.push(who);
  }
  return allowed;
}

/** Makes a cluster on which the team has the same levels as on its first. */
async function share(spec, charms) {
  const { clusters, users } = team.controller;
  await clusters.apply(spec, { actor: "test", levelOn: asSuperuser, confirmed: true, charms });
  for (const [who, level] of Object.entries({ reader: "read", writer: "write", admin: "admin" }))
    await users.setGrant(`the-${who}`, clusters.find(spec.name).cluster.uuid, level);
}

const withControl = (more) =>
  specOf(cluster, { nodeGroups: { control: { role: "control-plane", hosts: [cluster], ...more } } });

test.each([
  ["labels", withControl({ labels: { a: "b" } }), {}, writers],
  [
    "an application's options",
    specOf(cluster, { applications: { app: { charm: "/elsewhere", options: { motto: "x" } } } }),
    {},
    writers,
  ],
  ["a changed charm", specOf(cluster), { app: sha256("other") }, admins],
  [
    "a new application",
    specOf(cluster, { applications: { app: { charm: "/app" }, more: { charm: "/app" } } }),
    { more: sha256("other") },
    admins,
  ],
  ["the kubelet's flags", withControl({ config: { "kubelet-extra-args": "v=2" } }), {}, admins],
  ["who gets API credentials", withControl({ config: { clients: "app=system:masters" } }), {}, admins],
  ["the proxy", specOf(cluster, { network: {} }), {}, admins],
  [
    "a path on the controller",
    specOf(cluster, { provider: { type: "ssh", identityFile: "/root/key" } }),
    {},
    superusers,
  ],
  ["a new host", withControl({ hosts: [cluster, "b", "c"] }), {}, superusers],
  ["a charm on local machines", local, { app: sha256("other") }, superusers],
  ["a new cluster", specOf("fresh", { applications: {} }), {}, superusers],
])("`up` with %s", async (_, spec, charms, may) => {
  expect(await whoMay("Clusters.Apply", { spec, charms })).toEqual(may);
});

test("a command on a local machine needs a superuser", async () => {
  const reply = await call(await team.connectAs("admin"), "Machines.Exec", {
    cluster: "near",
    machine: "control-0",
    command: ["true"],
  });
  expect(reply["error-info"]).toMatchObject({ code: "unauthorized", hint: expect.stringContaining("a superuser") });
});

test("a plan that a colleague's change has made stale is refused, and the events say who did what", async () => {
  const writer = await team.connectAs("writer");
  const admin = await team.connectAs("admin");
  const spec = withControl({ labels: { tier: "web" } });
  const { stamp } = (await call(writer, "Clusters.Apply", { spec, dryRun: true })).response;
  await call(admin, "Clusters.SetConfig", { cluster, application: "app", set: { motto: "first" } });
  expect((await call(writer, "Clusters.Apply", { spec, expect: stamp, confirmed: true })).error).toContain(
    "has changed since this plan was made",
  );
  const { events } = (await call(writer, "Clusters.Events", { cluster })).response;
  expect(events.at(-1)).toMatchObject({ actor: "user-the-admin", message: expect.stringContaining("motto") });
});

describe("where a user's charm runs", () => {
  const control = { role: "control-plane", hosts: ["c"] };
  const workers = { role: "worker", hosts: ["a", "b"] };
  const spec = specOf("wide", {
    nodeGroups: { control, workers, spare: { role: "worker", hosts: ["d"] } },
    applications: { app: { charm: "/app" }, idle: { charm: "/app", to: "control", scale: 0 }, sub: { charm: "/sub" } },
    relations: [["sub", "workers"]],
  });
  const related = (other) => ({ ...spec, relations: [...spec.relations, ["sub", other]] });
  const grouped = (nodeGroups) => ({ ...spec, nodeGroups: { ...spec.nodeGroups, ...nodeGroups } });

  beforeAll(() => {
    const app = jujuCharm({ "metadata.yaml": "name: app" });
    const metadata = "{name: sub, subordinate: true, requires: {host: {interface: juju-info, scope: container}}}";
    return share(spec, { app, idle: app, sub: jujuCharm({ "metadata.yaml": metadata }) });
  });

  test("`integrate` cannot take a writer's subordinate onto the control plane", async () => {
    expect(await whoMay("Applications.Deploy", { cluster: "wide", relations: [["sub", "control"]] })).toEqual(admins);
  });

  test.each([
    ["a subordinate on another group", related("spare"), admins],
    ["a subordinate of an application that has no units yet", related("idle"), admins],
    ["a subordinate of an application on the machines that it is on already", related("app"), writers],
    ["a relation less", { ...spec, relations: [] }, writers],
    [
      "no workers, so that an application falls to the control plane",
      { ...spec, nodeGroups: { control }, relations: [] },
      admins,
    ],
    [
      "another machine under an application",
      grouped({ workers: { ...workers, hosts: ["a", "b", "d"] }, spare: undefined }),
      writers,
    ],
    [
      "workers' hosts in the control plane",
      grouped({
        control: { ...control, hosts: ["c", "b", "d"] },
        workers: { ...workers, hosts: ["a"] },
        spare: undefined,
      }),
      admins,
    ],
  ])("`up` with %s", async (_, spec, may) => {
    expect(await whoMay("Clusters.Apply", { spec })).toEqual(may);
  });
});

describe("a new group on a cloud", () => {
  const server = { flavor: "small", image: "debian" };
  const control = { role: "control-plane", ...server };
  const spec = { name: "cloudy", provider: { type: "openstack", externalNetwork: "public" }, nodeGroups: { control } };

  beforeAll(() => {
    const { providers } = team.controller.deps;
    providers.openstack = providers.ssh;
    return share(spec);
  });

  test.each([
    ["servers like those that there are", { count: 3, labels: { a: "b" }, config: { "max-pods": "50" } }, writers],
    ["another image", { image: "theirs" }, admins],
    ["another flavor", { flavor: "huge" }, admins],
    ["a volume", { volumeSize: "50Gi" }, admins],
    ["a zone", { settings: { availability_zone: "far" } }, admins],
    ["flags for the kubelet", { config: { "kubelet-extra-args": "v=2" } }, admins],
  ])("with %s", async (_, more, may) => {
    const nodeGroups = { control, extra: { role: "worker", ...server, ...more } };
    expect(await whoMay("Clusters.Apply", { spec: { ...spec, nodeGroups } })).toEqual(may);
  });
});
