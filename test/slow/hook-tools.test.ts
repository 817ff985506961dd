/** What a Juju charm's hooks see, with the real ops library on a real swarm: secrets, `juju-exec` and `juju-reboot`. */
import { cpSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFailed, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { libraries } from "../support/charm-libraries.ts";
import { eventually, repository, Site } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";

const site = new Site({ KEELSON_PASSPHRASE: "hooks", FILED: "from-the-file", TYPED: "from-a-command" });
const swarm = new Swarm(
  site,
  specOf("hooks", {
    engine: "swarm",
    workers: 1,
    applications: {
      owner: { charm: "./custodian", options: { login: "filed" } },
      reader: { charm: "./custodian" },
    },
    relations: [["owner:lender", "reader:borrower"]],
    secrets: { filed: { content: { password: { env: "FILED" } }, grants: ["owner"] } },
  }),
);
const machine = "workers-0";
const soon = (check) => eventually(check, 60_000);
const keelson = (command, ...args) => swarm.keelson(command, ...args, "--timeout", "90s");
const run = async (...args) => await site.json("run", "hooks", ...args, "--timeout", "60s");
const secrets = () => site.json("secrets", "list", "hooks");
const notesOf = async (application) => (await swarm.on(machine, "cat", `/var/log/${application}.notes`)).split("\n");
/** A cron job has no more of an environment than this. */
const asCron = (line) => site.try("exec", "hooks", machine, "--", "env", "-i", "PATH=/usr/bin:/bin", "sh", "-c", line);

async function statusOf(application) {
  const [{ status, message }] = (await swarm.status()).applications.find(({ name }) => name === application).units;
  return `${status}: ${message}`;
}

function explainFailure() {
  onTestFailed(async () => {
    for (const args of [
      ["why", "hooks"],
      ["logs", "hooks", machine, "--lines", "60"],
    ])
      console.error((await site.try(...args)).stdout);
  });
}

beforeAll(async () => {
  cpSync(join(repository, "test/charms/custodian"), join(site.directory, "custodian"), { recursive: true });
  cpSync(libraries, join(site.directory, "custodian/venv"), { recursive: true });
  await swarm.up();
});
afterAll(() => site.close());

test("ops reads back a secret's expiry and rotation, a port's endpoints, and other units' statuses", async () => {
  explainFailure();
  expect(await run("owner/0", "issue")).toMatchObject({ log: ["issuing"] });
  const { results } = await run("owner/0", "inspect");
  expect(results).toMatchObject({
    secret: "own 1 The key. daily",
    port: "8443 ['lender']",
    goal: "reader=joined reader/0=active",
    status: "unknown active",
    address: (await swarm.status()).machines.find(({ name }) => name === machine).address,
    model: "True",
  });
  const hoursUntil = (time) => Math.round((Date.parse(time) - Date.now()) / 3_600_000);
  expect([hoursUntil(results.expires), hoursUntil(results.rotates)]).toEqual([1, 24]);
});

test("a secret expires across a restart of the agent, its reader refreshes, and the old revision is removed", async () => {
  explainFailure();
  await run("owner/0", "issue", "seconds=5");
  await swarm.on(machine, "systemctl", "restart", "keelson-agent");
  await soon(async () => expect(await notesOf("owner")).toContain("remove own 1"));
  expect((await notesOf("owner")).slice(-3)).toEqual(["expired own 1", "changed own 1 2 2", "remove own 1"]);
  expect((await notesOf("reader")).at(-1)).toBe("changed lent 1 2 2");
  await soon(async () =>
    expect((await secrets()).find(({ name }) => name === "own")).toMatchObject({
      expiresAt: null,
      revisions: [{ revision: 2 }],
    }),
  );
});

test("users' secrets reach a charm from the file and from commands, and show nowhere", async () => {
  explainFailure();
  expect(await notesOf("owner")).toContain("login from-the-file");
  expect(await statusOf("owner")).toBe("active: logs in with [redacted]");

  const uri = (await swarm.keelson("secrets add", "typed", "password#env=TYPED")).trim();
  const configured = await site.try("config", "hooks", "reader", `login=${uri}`, "--timeout", "60s");
  expect(configured.stderr).toContain("keelson secrets grant hooks typed reader");
  expect(await statusOf("reader")).toBe("blocked: may not read the login");
  await swarm.keelson("secrets grant", "typed", "reader");
  await keelson("config", "reader", "--reset", "login");
  await keelson("config", "reader", "login=typed");
  expect((await notesOf("reader")).at(-1)).toBe("login from-a-command");

  await swarm.keelson("secrets update", "typed", "--file", site.write("login.yaml", "\uFEFFpassword: 007007\r\n"));
  await soon(async () => expect((await notesOf("reader")).at(-1)).toBe("login 007007"));
  expect(await site.json("secrets", "show", "hooks", "typed", "--reveal", "--revision", "1")).toMatchObject({
    uri,
    content: { password: "from-a-command" },
  });
  for (const command of ["status", "events", "export", "logs", "secrets list"])
    expect(await swarm.keelson(command)).not.toMatch(/from-the-file|from-a-command|007007/);
  expect((await site.json("plan", swarm.file)).changes.filter(({ kind }) => kind === "secret")).toEqual([]);
});

test("juju-exec runs in a unit's context from cron, and its writes are committed as a hook's are", async () => {
  explainFailure();
  await asCron("echo 'echo from the profile' > /root/.bashrc");
  expect(await asCron("juju-exec owner/0 'echo $JUJU_UNIT_NAME; is-leader; echo aside >&2; exit 3'")).toMatchObject({
    code: 3,
    stdout: "owner/0\nTrue\n",
    stderr: expect.stringContaining("aside"),
  });
  const relation = (await asCron("juju-run -u unit-owner-0 relation-ids lender")).stdout.trim();
  await asCron(`juju-exec -r ${relation} owner/0 'relation-set kept=$JUJU_REMOTE_UNIT private-address=proxy.test'`);
  await asCron(`juju-exec -r ${relation} owner/0 'relation-set dropped=1; false'`);
  const seen = () => asCron(`juju-exec -r ${relation.split(":")[1]} reader/0 -- relation-get --format=json`);
  await soon(async () =>
    expect(JSON.parse((await seen()).stdout)).toMatchObject({ kept: "reader/0", "private-address": "proxy.test" }),
  );
  expect((await seen()).stdout).not.toContain("dropped");
  expect((await asCron("juju-exec owner/0 JUJU_DISPATCH_PATH=hooks/start ./dispatch")).code).toBe(0);
  expect((await notesOf("owner")).at(-1)).toBe("start");
});

test("juju-exec holds the hook lock, is for root alone, and says what is wrong", async () => {
  explainFailure();
  const holding = "juju-exec --no-context 'touch /run/held; sleep 2; echo first' &";
  const waiting = "until [ -e /run/held ]; do sleep 0.1; done; juju-exec owner/0 'echo second'; wait";
  expect((await asCron(`${holding} ${waiting}`)).stdout).toBe("first\nsecond\n");
  const refusals = {
    "juju-exec true": "missing unit-name. Its Juju units are: ",
    "juju-exec nobody/0 true": 'unit "nobody/0" not found on this machine',
    "juju-exec -r 99 owner/0 true": "relation not found",
    "juju-exec owner/0 juju-exec reader/0 true": "cannot be called from within a hook",
    "setpriv --reuid=65534 --regid=65534 --clear-groups juju-exec owner/0 true": "only root may run juju-exec",
  };
  for (const [line, message] of Object.entries(refusals))
    expect
      .soft(await asCron(line))
      .toMatchObject({ code: expect.toBeOneOf([1, 2]), stderr: expect.stringContaining(message) });
  expect(await swarm.on(machine, "stat", "--format=%a %U", "/var/lib/keelson/hook-tools/.exec")).toBe("700 root");
});

test("a unit's last lines are found behind a talkative neighbour's", async () => {
  explainFailure();
  await asCron("juju-exec owner/0 'for n in $(seq 60); do juju-log quiet $n; done'");
  await asCron("juju-exec reader/0 'for n in $(seq 300); do juju-log loud $n; done'");
  const lines = (await swarm.keelson("logs", "owner/0", "--lines", "50")).trim().split("\n");
  expect(lines).toHaveLength(50);
  expect(lines.filter((line) => line.includes("INFO quiet")).length).toBeGreaterThan(45);
});

test("juju-reboot --now drains and reboots the machine, and the hook runs again", async () => {
  explainFailure();
  await keelson("config", "owner", "reboot=true");
  await soon(async () => expect(await notesOf("owner")).toContain("configured after the reboot"));
  expect(await swarm.events()).toEqual(
    expect.arrayContaining(["owner/0: asks for a reboot of workers-0", "workers-0: has rebooted"]),
  );
  await soon(async () => expect((await notesOf("reader")).at(-1)).toBe("start"));
  await soon(async () => expect((await swarm.status()).state).toBe("ready"));
  await keelson("config", "owner", "--reset", "reboot");
});

test("a backup holds users' secrets under their ids, and a charm's with its schedule", async () => {
  explainFailure();
  const essentials = async () =>
    (await secrets())
      .filter(({ name }) => name !== "own")
      .map(({ uri, name, revision, grants }) => ({ uri, name, revision, grants }));
  const [before, { rotatesAt }] = [await essentials(), (await secrets()).find(({ name }) => name === "own")];
  await swarm.keelson("backup", "hooks.backup");
  await keelson("down", "--yes");
  await site.run("restore", "hooks.backup", "--timeout", "90s");
  expect(await essentials()).toEqual(before);
  expect((await secrets()).filter(({ name }) => name === "own")).toMatchObject([{ revision: 2, rotatesAt }]);
  await soon(async () => expect(await notesOf("reader")).toContain("login 007007"));
});
