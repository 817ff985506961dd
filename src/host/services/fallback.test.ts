import { beforeEach, expect, test } from "vitest";
import { active, defineCharm, option } from "../../sdk/index.ts";
import { Harness } from "../../testing/harness.ts";

const charm = defineCharm({
  name: "web",
  options: {
    flag: option.string("", "--good"),
    token: option.string("", "first"),
    program: option.string("", "/bin/web-1"),
    downgradable: option.boolean(""),
  },
  endpoints: {},
  async reconcile({ config, host }) {
    await host.service({
      name: "web",
      description: "",
      command: [config.program, config.flag],
      files: [
        { path: "/etc/web", content: config.flag },
        { path: "/etc/token", content: config.token },
      ],
      credentials: ["/etc/token"],
      downgradable: config.downgradable,
      after: ["db"],
      startTimeout: 60_000,
      settlingTime: 5000,
      health: { url: "http://web/" },
    });
    return active();
  },
});

const wentBack = { kind: "blocked", message: expect.stringContaining("is back on the last that worked") };
let harness;
let systemd;
const service = () => systemd.services.get("web");

/** Runs passes until one does not end in a wait. */
async function change(config, permitted = true) {
  for (let passes = 0; ; passes++) {
    const commit = await harness.pass({ config, permitted });
    if (commit.status.kind !== "waiting" || passes > 40) return commit;
  }
}

beforeEach(async () => {
  harness = new Harness(charm);
  ({ systemd } = harness.system);
  systemd.badSettings.set("--bad", "unknown flag: --bad\n").set("web-2", "cannot start\n");
  harness.system.outside.request = () =>
    systemd.running("web") && !service().command.includes("--deaf") ? { status: 200 } : { status: 0, body: "refused" };
  await change({});
});

test("a service that crashes on new settings goes back, says why, and is then left alone", async () => {
  expect(await change({ flag: "--bad" })).toMatchObject({
    status: { ...wentBack, detail: ["unknown flag: --bad"] },
    healthy: false,
  });
  expect([service().command, service().files.get("/etc/web")]).toEqual(["/bin/web-1 --good", "--good"]);
  const before = [service().starts, harness.system.writes];
  harness.restartAgent();
  expect((await change({ flag: "--bad" })).status).toMatchObject(wentBack);
  expect([service().starts, harness.system.writes]).toEqual(before);
});

test("undoing the setting heals it with no restart, and the same setting is then tried afresh", async () => {
  await change({ flag: "--bad" });
  const { starts } = service();
  expect([(await change({}, false)).status.kind, service().starts]).toEqual(["active", starts]);
  systemd.badSettings.clear();
  expect((await change({ flag: "--bad" })).status.kind).toBe("active");
});

test("a second bad setting goes back to the same place, and a correction heals it", async () => {
  await change({ flag: "--bad" });
  await change({ flag: "--bad=too" });
  expect(service().command).toBe("/bin/web-1 --good");
  expect((await change({ flag: "--better" })).status.kind).toBe("active");
  await change({ flag: "--bad" });
  expect(service().command).toBe("/bin/web-1 --better");
});

test("deleting the file that the hint names tries the settings again", async () => {
  const { status } = await change({ flag: "--bad" });
  systemd.badSettings.clear();
  await harness.system.remove(/delete (\S+)/.exec(status.hint)[1]);
  expect((await change({ flag: "--bad" })).status.kind).toBe("active");
});

test("credentials never go back, nor are they kept", async () => {
  await change({ flag: "--bad", token: "second" });
  expect(service().files.get("/etc/token")).toBe("second");
  await change({ flag: "--bad", token: "third" });
  expect([service().command, service().files.get("/etc/token")]).toEqual(["/bin/web-1 --good", "third"]);
  expect([...harness.system.files.values()].filter((text) => /first|second/.test(text))).toEqual([]);
});

test.each([
  [false, "/bin/web-2 --good", "web keeps failing"],
  [true, "/bin/web-1 --good", wentBack.message],
])("it goes back to an older program only if it may (%s)", async (downgradable, command, message) => {
  expect((await change({ program: "/bin/web-2", downgradable })).status).toMatchObject({ message });
  expect(service().command).toBe(command);
});

test("one that runs and never turns healthy goes back when its time is up", async () => {
  const began = harness.clock.now();
  expect((await change({ flag: "--deaf" })).status).toMatchObject({
    ...wentBack,
    detail: ["http://web/: no answer, refused"],
  });
  expect(harness.clock.now() - began).toBeGreaterThan(60_000);
});

test("its time does not run while a service that it needs is down", async () => {
  await harness.system.write("/etc/systemd/system/db.service", "ExecStart=/bin/db --bad", 0o644);
  systemd.start("db");
  expect((await change({ flag: "--deaf" })).status.message).toBe("waiting for web to become healthy");
});

test("one that crashes soon after it came up goes back, and one that does so much later does not", async () => {
  await change({ flag: "--late" });
  systemd.badSettings.set("--late", "out of range");
  expect((await change({ flag: "--late" })).status).toMatchObject(wentBack);
  await change({ flag: "--fine" });
  await harness.clock.advance(600_000);
  systemd.badSettings.set("--fine", "disk full");
  expect((await change({ flag: "--fine" })).status.message).toBe("web keeps failing");
});

test("one that is healthy for a moment and then crashes is never reported as active", async () => {
  harness.clock.after(3000, () => systemd.badSettings.set("--late", "out of range"));
  expect((await change({ flag: "--late" })).status).toMatchObject(wentBack);
});

test("settings are not blamed when the previous ones fail too", async () => {
  systemd.crashing.set("web", "disk full");
  expect((await change({ flag: "--better" })).status.message).toBe("web keeps failing");
  systemd.crashing.clear();
  expect([(await change({ flag: "--better" })).status.kind, service().command]).toEqual([
    "active",
    "/bin/web-1 --better",
  ]);
});

test.each([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10])("it goes back though the agent dies at write %i", async (fatal) => {
  const write = harness.system.write.bind(harness.system);
  let writes = 0;
  harness.system.write = (...args) => (writes++ === fatal ? Promise.reject(new Error("killed")) : write(...args));
  expect((await change({ flag: "--bad" })).status.message).toBe("killed");
  harness.restartAgent();
  expect((await change({ flag: "--bad" })).status).toMatchObject(wentBack);
  expect([service().command, service().files.get("/etc/web")]).toEqual(["/bin/web-1 --good", "--good"]);
});
