/** The level that each change to a cluster needs, and what is kept of who made it. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { sha256 } from "../../src/system/digest.ts";
import { admins, assembleTeam, call, cluster, local, readers, specOf, superusers, writers } from "./team.ts";

let team;
beforeAll(async () => {
  team = await assembleTeam();
});
afterAll(() => team.close());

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
  const allowed = [];
  for (const who of readers) {
    const { error } = await call(await team.connectAs(who), "Clusters.Apply", { spec, charms, dryRun: true });
    if (error) expect(error).toBe("permission denied");
    else allowed.push(who);
  }
  expect(allowed).toEqual(may);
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
  const [writer, admin] = [await team.connectAs("writer"), await team.connectAs("admin")];
  const spec = withControl({ labels: { tier: "web" } });
  const { stamp } = (await call(writer, "Clusters.Apply", { spec, dryRun: true })).response;
  await call(admin, "Clusters.SetConfig", { cluster, application: "app", set: { motto: "first" } });
  expect((await call(writer, "Clusters.Apply", { spec, expect: stamp, confirmed: true })).error).toContain(
    "has changed since this plan was made",
  );
  const { events } = (await call(writer, "Clusters.Events", { cluster })).response;
  expect(events.at(-1)).toMatchObject({ actor: "user-the-admin", message: expect.stringContaining("motto") });
});
