/** Every hook tool with every flag of Juju 3.6's: each has an effect that is seen here, or is refused by name. */
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { member, relationView } from "../../../testing/harness.ts";
import { environmentOf } from "../dispatch.ts";
import { HookContext } from "../hook-context.ts";
import { newRecord } from "../record.ts";
import { membersOf } from "../sequence.ts";
import { callTool, tools } from "../tool-server.ts";

const directory = mkdtempSync(join(tmpdir(), "keelson-"));
afterAll(() => rmSync(directory, { recursive: true }));
writeFileSync(join(directory, "map.yaml"), "key: filed\nother#base64: aGk=\n");
writeFileSync(join(directory, "text"), "two\nlines\n");
writeFileSync(join(directory, "bytes"), Buffer.from([0xff, 0]));

const uuid = "00000000-0000-4000-8000-000000000000";
const now = Date.parse("2030-01-31T00:00:00Z");
const [own, lent] = ["a".repeat(20), "b".repeat(20)];
const db = { id: "3", endpoint: "db", application: "pg" };
const contents = { 1: { key: "old" }, 2: { key: "new" } };

/** The leader `app/0` is related to `pg`, owns one secret, and stays on the first revision of that and of another. */
function contextOf({ hook = { event: "config-changed" }, follows = false, inAction = false } = {}) {
  const members = { "pg/0": member({ host: "h", "private-address": "192.0.2.9" }) };
  const guest = {
    archive: {},
    options: ["port", "unset"],
    endpoints: ["db", "web", "admin"],
    settings: { word: "led" },
    units: { "app/0": "alive", "app/1": "alive", "app/2": "dying" },
    machine: 4,
    action: inAction ? { id: "7", name: "act" } : undefined,
  };
  const unit = {
    name: "app/0",
    application: "app",
    life: "alive",
    term: follows ? undefined : 1,
    config: { port: 80 },
    guest,
    relations: { 3: relationView("db", { application: "pg", members, applicationData: { name: "main" } }) },
    secrets: {
      [own]: { owner: "app", label: "mine", revision: 2, contents, grants: {}, inUse: [1] },
      [lent]: { owner: "pg", revision: 2, contents, grants: {} },
    },
  };
  const stays = { revision: 1, told: 2 };
  const relations = { 3: { ...db, members: { "pg/0": {} }, applicationData: {} } };
  let record = { ...newRecord, seen: { relations, secrets: { [own]: stays, [lent]: { ...stays, label: "theirs" } } } };
  const effects = [];
  const turn = {
    unit,
    surroundings: { cluster: "test", clusterUuid: uuid, address: "192.0.2.1" },
    commit: async ({ settings, action }) => void effects.push(JSON.stringify(settings ?? action)),
    statuses: async () => ({
      "app/1": { kind: "blocked", message: "stuck", since: 0 },
      "pg/0": { kind: "active", message: "", since: 0 },
    }),
  };
  const immediate = {
    record: () => record,
    time: () => now,
    log: (line) => effects.push(line),
    async setStatus(status, ofApplication) {
      record = { ...record, [ofApplication ? "applicationWorkload" : "workload"]: status };
    },
  };
  const action = inAction ? { id: "7", params: { a: { b: 1 } }, results: {}, log: [] } : undefined;
  return { context: new HookContext(turn, guest, immediate, inAction ? undefined : hook, action), effects };
}

/** Runs the commands of a line in one hook. Returns what the last printed, or its error, and then all else that they did. */
async function outcomeOf(line, setting) {
  const { context, effects } = contextOf(setting);
  let printed = "";
  for (const command of line.split("; ")) {
    const [name, ...args] = command.replaceAll("OWN", own).replaceAll("LENT", lent).split(" ");
    printed = await callTool(context, [name, directory, "key: piped", ...args]).catch(
      (error) => `exit ${error.code === 2 ? 2 : 1}: ${error.message}`,
    );
  }
  const { relations, secrets, wantsReboot } = context.commit();
  const writes = { relations, secrets, wantsReboot, restarts: context.restart.signal.aborted || undefined };
  const kept = { ...context.kept, ...context.action };
  return { printed: printed.trimEnd(), done: [...effects, JSON.stringify(writes), JSON.stringify(kept)].join("\n") };
}

const inRelationHook = { hook: { event: "changed", relation: db, unit: "pg/0" } };
const asFollower = { follows: true };
const inAction = { inAction: true };
const info = (fields) => JSON.stringify({ [own]: { revision: 2, label: "mine", owner: "application", ...fields } });
const address = { hostname: "", value: "192.0.2.1", address: "192.0.2.1", cidr: "192.0.2.1/32" };

/** Each row has a line, and all that its last command prints. */
const printing = [
  ["config-get", "port: 80"],
  ["config-get port", "80"],
  ["config-get -a --format=json", '{"port":80,"unset":null}'],
  ["config-get --all port", 'exit 2: cannot use argument --all together with key "port"'],
  ["is-leader", "False", asFollower],
  ["leader-set a=b word=; leader-get -", "a: b"],
  ["leader-set a=b a=c", 'exit 2: key "a" specified more than once'],
  ["leader-get a=b", 'exit 2: invalid key "a=b"'],
  ["state-set a=1 b=; state-delete a; state-get --format=json", '{"b":""}'],
  ["state-set --file -; state-get key", "piped"],
  ["state-get --format=json none", '""'],
  ["state-get --strict none", 'exit 1: "none" not found'],
  ["status-set blocked why; status-get", "blocked"],
  ["status-set blocked why; status-get --format=json", '{"status":"blocked"}'],
  ["status-set blocked why; status-get --include-data", "status: blocked\nmessage: why\nstatus-data: {}"],
  [
    "status-set --application waiting; status-get --application --format=json",
    '{"application-status":{"status":"waiting","units":{"app/0":{"status":"unknown"},"app/1":{"status":"blocked"},"app/2":{"status":"unknown"}}}}',
  ],
  ["status-get --application", "exit 1: cannot get the application's status: this unit is not the leader", asFollower],
  [
    "goal-state --format=json",
    JSON.stringify({
      units: {
        "app/0": { status: "waiting", since: "2030-01-31 00:00:00Z" },
        "app/1": { status: "blocked", since: "1970-01-01 00:00:00Z" },
        "app/2": { status: "dying", since: "2030-01-31 00:00:00Z" },
      },
      relations: {
        db: {
          pg: { status: "joined", since: "2030-01-31 00:00:00Z" },
          "pg/0": { status: "active", since: "1970-01-01 00:00:00Z" },
        },
      },
    }),
  ],
  [
    "open-port 443; open-port 80-90/UDP; open-port icmp; open-port 80; opened-ports",
    "icmp\n80/tcp\n443/tcp\n80-90/udp",
  ],
  ["open-port 80 --endpoints web,db; open-port 81; opened-ports --endpoints", "80/tcp (db, web)\n81/tcp (*)"],
  ["open-port 80 --endpoints web; open-port 80; opened-ports --endpoints", "80/tcp (*)"],
  ["open-port 80; close-port 80 --endpoints db; opened-ports --endpoints", "80/tcp (admin, web)"],
  ["open-port 80 --endpoints db; close-port 80 --endpoints db; opened-ports", ""],
  ["open-port --format=json 80 --endpoints db; close-port --format=json 80; opened-ports", ""],
  ["open-port 80-90; open-port 85", "exit 1: cannot open 85/tcp: port range conflicts with 80-90/tcp"],
  ["open-port 80-90; close-port 85", "exit 1: cannot close 85/tcp: port range conflicts with 80-90/tcp"],
  ["open-port 70000", 'exit 2: invalid port "70000": give 1 to 65535 as in 80, 80-90/udp or icmp'],
  ["relation-ids db", "db:3"],
  ["relation-ids", "db:3", inRelationHook],
  ["relation-list -r db:3", "pg/0"],
  ["relation-list --relation 3 --app", "pg"],
  ["relation-get host", "h", inRelationHook],
  ["relation-get -r 3 --app name pg/0", "main"],
  ["relation-get -r 4 - pg/0", 'exit 2: invalid value "4" for option -r: relation not found'],
  ["relation-set -r 3 --format=json --file - key=word; relation-get -r 3 key app/0", "word"],
  ["relation-set -r 3 --app --file map.yaml; relation-get -r 3 --app key app", "filed"],
  ["relation-set -r 3 --app a=b", "exit 1: cannot write relation settings", asFollower],
  ["relation-set -r 3 private-address=vip; relation-get -r 3 private-address app/0", "vip"],
  ["relation-model-get -r 3", `uuid: ${uuid}`],
  ["unit-get public-address", "192.0.2.1"],
  [
    "network-get db -r 3 --format=json",
    JSON.stringify({
      "bind-addresses": [{ "mac-address": "", "interface-name": "", addresses: [address] }],
      "ingress-addresses": ["192.0.2.1"],
      "egress-subnets": ["192.0.2.1/32"],
    }),
  ],
  ["network-get db -r 4", 'exit 2: invalid value "4" for option -r: relation not found'],
  ["network-get --primary-address db", "192.0.2.1"],
  ["network-get db --egress-subnets", "192.0.2.1/32"],
  ["network-get db --bind-address --ingress-address", "bind-address: 192.0.2.1\ningress-address: 192.0.2.1"],
  ["network-get db --primary-address --bind-address", "exit 1: --primary-address must be the only flag specified"],
  ["action-get a.b", "1", inAction],
  ["action-get", "exit 1: not running an action"],
  ["action-log", "exit 2: no message specified", inAction],
  ["action-set stdout=x", 'exit 2: cannot set reserved action key "stdout"', inAction],
  ["juju-reboot", "exit 1: juju-reboot is not supported when running an action", inAction],

  ["secret-get LENT", "key: old"],
  ["secret-get OWN key", "old"],
  ["secret-get --label theirs --peek", "key: new"],
  ["secret-get --label theirs --peek; secret-get LENT", "key: old"],
  ["secret-get --label mine --refresh; secret-get secret:OWN", "key: new"],
  [`secret-get secret://${uuid}/LENT --label other; secret-get --label other`, "key: old"],
  ["secret-get LENT --label mine", 'exit 1: secret with label "mine" already exists'],
  ["secret-get OWN --label other; secret-info-get OWN --format=json", info({ label: "other" })],
  ["secret-get --label mine", "key: old", asFollower],
  ["secret-get LENT --peek --refresh", "exit 2: specify one of --peek or --refresh but not both"],
  ["secret-get LENT key#base64", "b2xk"],
  ["secret-get LENT none", 'exit 1: secret key value "none" not found'],
  ["secret-get nonsense", 'exit 2: secret URI "nonsense" not valid'],
  ["secret-set OWN key=newer; secret-get OWN", "key: old"],
  ["secret-set OWN key=newer; secret-get OWN --peek", "key: newer"],
  ["secret-set OWN key=newer; secret-info-get --label mine --format=json", info({})],
  [
    "secret-set OWN --description=why --expire=90m --rotate=quarterly --label=ours; secret-info-get OWN --format=json",
    info({
      label: "ours",
      description: "why",
      rotation: "quarterly",
      expiry: "2030-01-31T01:30:00Z",
      rotates: "2030-05-01T00:00:00Z",
    }),
  ],
  [
    "secret-set OWN --expire=2031-01-01T02:00:00+02:00 --rotate=daily; secret-set OWN --rotate=never; secret-info-get OWN --format=json",
    info({ rotation: "never", expiry: "2031-01-01T00:00:00Z" }),
  ],
  ["secret-set OWN --expire=1h; secret-set OWN key=newer; secret-info-get OWN --format=json", info({})],
  ["secret-set OWN --expire=-1h", 'exit 2: expire time or duration "-1h" not valid'],
  ["secret-set OWN --rotate=often", 'exit 2: rotate policy "often" not valid'],
  ["secret-set OWN --owner=unit", "exit 1: --owner cannot change a secret's owner"],
  ["secret-set OWN --file map.yaml; secret-get OWN --refresh", "key: filed\nother: hi"],
  ["secret-set OWN key=x", "exit 1: this unit is not the leader", asFollower],
  ["secret-set LENT key=x", "exit 1: permission denied"],
  ["secret-add --label=it key#file=text; secret-get --label=it --format=json", '{"key":"two\\nlines\\n"}'],
  ["secret-add --label=it key#file=bytes; secret-get --label=it", "key#base64: /wA="],
  ["secret-add --label=it --file=map.yaml key=word; secret-get --label=it", "key: filed\nother: hi"],
  ["secret-add key#base64=!!", 'exit 2: the value of "key" is not base64'],
  ["secret-add --owner=nobody key=x", 'exit 2: secret owner "nobody" not valid'],
  ["secret-add --label=mine key=x", 'exit 1: secret with label "mine" already exists'],
  ["secret-ids", own],
  ["secret-ids", "", asFollower],
  ["secret-info-get LENT", `exit 1: secret "${lent}" not found`],
  ["secret-info-get OWN --label=mine", "exit 2: specify either a secret URI or label but not both"],
  [
    "secret-grant OWN -r 3 --unit=pg/0; secret-info-get OWN --format=json",
    info({ access: [{ target: "unit-pg-0", scope: "relation-3", role: "view" }] }),
  ],
  ["secret-grant OWN -r 3 --unit=web/0", 'exit 2: cannot specify unit "web/0" in relation to application "pg"'],
  [
    "secret-grant OWN -r 3; secret-grant OWN -r 3 --unit=pg/0; secret-revoke OWN -r 3; secret-info-get OWN --format=json",
    info({}),
  ],
  ["secret-grant OWN; secret-revoke OWN --app=pg; secret-info-get OWN --format=json", info({}), inRelationHook],
  ["secret-grant OWN -r 3; secret-revoke OWN --application=pg; secret-info-get OWN --format=json", info({})],
  [
    "secret-grant OWN -r 3 --unit=pg/0; secret-revoke OWN -r 3 --unit=pg/0; secret-info-get OWN --format=json",
    info({}),
  ],
  ["secret-revoke OWN --app=pg --unit=pg/0", "exit 2: specify only one of application or unit"],
  ["secret-revoke OWN --app=pg -r 3", "exit 2: do not specify both relation and app"],
  ["secret-remove OWN; secret-ids", ""],
  ["secret-remove OWN --revision=1; secret-remove OWN --revision=2; secret-ids", ""],
  ["secret-remove OWN --revision=last", 'exit 2: invalid value "last" for option --revision'],
];

/** Each row has a line, and a part of what it logs, commits or keeps. */
const doing = [
  ["juju-log -l warning --format=json two words", "WARNING two words"],
  ["juju-log --debug --log-level=ERROR -- -x", "DEBUG -x"],
  ["juju-log -l LOUD x", '"LOUD" is not valid, so INFO is used\nINFO x'],
  ["application-version-set -- 1.2", '"version":"1.2"'],
  ["action-set a.b=1 c=2", '"results":{"a":{"b":"1"},"c":"2"}', inAction],
  ["action-log half way", '{"id":"7","state":"running","log":["half way"]}', inAction],
  ["action-fail why", '"failure":"why"', inAction],
  ["juju-reboot", '{"wantsReboot":true}'],
  ["juju-reboot --now", '{"wantsReboot":true,"restarts":true}'],
  ["secret-remove OWN --revision=1", '"contents":{"2":{"key":"new"}}'],
  [
    "secret-set OWN key=a; secret-set OWN key=b",
    '"revision":3,"contents":{"1":{"key":"old"},"2":{"key":"new"},"3":{"key":"b"}}',
  ],
  ["secret-set OWN --owner=application key=new --label=mine", "{}\n"],
  [
    "secret-add --owner=unit --description=why --expire=2031-01-01T00:00:00 --rotate=hourly key=x",
    `{"owner":"app/0","revision":1,"contents":{"1":{"key":"x"}},"grants":{},"description":"why","expiries":{"1":${Date.UTC(2031, 0)}},"rotation":"hourly","rotatesAt":${now + 3_600_000}}`,
    asFollower,
  ],
];

test.each(printing)("%s", async (line, printed, setting) => {
  expect((await outcomeOf(line, setting)).printed).toBe(printed);
});

test.each(doing)("%s", async (line, part, setting) => {
  const { printed, done } = await outcomeOf(line, setting);
  expect(printed).not.toMatch(/^exit/);
  expect(done).toContain(part);
});

/** These have their own tests, beside their code. */
const isForStorage = (name) => /^(storage|resource)-/.test(name);
const working = [...tools].filter(([name, { refusal }]) => !refusal && !isForStorage(name));
const shortFlags = { "-r": "--relation", "-l": "--log-level", "-a": "--all" };

test.each(working)("the tables try %s with each of its flags", (name, { flags = [] }) => {
  const commands = [...printing, ...doing].flatMap(([line]) => line.split("; ")).map((command) => command.split(" "));
  const words = commands.filter(([first]) => first === name).flat();
  expect(words.map((word) => shortFlags[word] ?? word.split("=")[0])).toEqual(
    expect.arrayContaining([name, ...flags.map((flag) => `--${flag.replace("=", "")}`)]),
  );
});

test.each(working)("%s refuses an unknown flag, and a word too many", async (name, { mostWords, prints }) => {
  const refusal = async (...args) => (await outcomeOf([name, ...args].join(" "), inAction)).printed;
  expect(await refusal("--novel")).toBe("exit 2: option provided but not defined: --novel");
  expect(await refusal(prints ? "--format=xml" : "-o=file")).toMatch(/^exit 2: .*(xml|-o)/);
  // The others take any number of words, as their message or as keys and values.
  if (mostWords === undefined) expect(name).toMatch(/-(log|set|add)$/);
  else expect(await refusal(...Array(mostWords).fill("x"), "more")).toBe('exit 2: unrecognized args: ["more"]');
});

test.each([...tools].filter(([, { refusal }]) => refusal))("%s is refused by name", async (name) => {
  expect((await outcomeOf(`${name} --any thing`)).printed).toMatch(`exit 1: ${name} is not supported: Keelson`);
});

test("-o writes to a file, from the caller's directory", async () => {
  expect((await outcomeOf("config-get -o out --format yaml")).printed).toBe("");
  expect(readFileSync(join(directory, "out"), "utf8")).toBe("port: 80\n");
});

test("the other side sees the address that a charm has chosen, and no key of Keelson's", async () => {
  const { context } = contextOf();
  await callTool(context, ["relation-set", "/", "", "-r3", "private-address=vip"]);
  const members = { "app/0": member({ ...context.commit().relations[3].unit, "private-address": "192.0.2.1" }) };
  expect(membersOf(relationView("db", { members })).get("app/0")).toEqual({
    "private-address": "vip",
    "ingress-address": "192.0.2.1",
    "egress-subnets": "192.0.2.1/32",
  });
});

test.each([
  [{}, { JUJU_HOOK_NAME: "config-changed", JUJU_UNIT_NAME: "app/0", JUJU_MACHINE_ID: "4", JUJU_MODEL_UUID: uuid }],
  [
    { hook: { event: "departed", relation: db, unit: "pg/0" } },
    { JUJU_RELATION: "db", JUJU_RELATION_ID: "db:3", JUJU_REMOTE_APP: "pg", JUJU_DEPARTING_UNIT: "pg/0" },
  ],
  [
    { hook: { event: "secret-changed", secret: lent } },
    { JUJU_SECRET_ID: `secret:${lent}`, JUJU_SECRET_LABEL: "theirs", JUJU_SECRET_REVISION: undefined },
  ],
  [
    { hook: { event: "secret-expired", secret: own, revision: 1 } },
    { JUJU_SECRET_LABEL: "mine", JUJU_SECRET_REVISION: "1" },
  ],
  [inAction, { JUJU_HOOK_NAME: "", JUJU_ACTION_NAME: "act", JUJU_ACTION_UUID: "7", JUJU_ACTION_TAG: "action-7" }],
])("the environment of %j", (setting, variables) => {
  const unitRuntime = { directory: { charm: "/charm" }, hookTools: "/tools" };
  expect(environmentOf(unitRuntime, contextOf(setting).context, "hooks/any")).toMatchObject(variables);
});
