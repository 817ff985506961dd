import { TestUnit } from "keelson/testing";
import { expect, test } from "vitest";
import charm from "./charm.ts";

test("the message holds the option, and each notice once", async () => {
  const unit = new TestUnit(charm);
  const units = { "backup/0": { notice: "Backups run at noon." }, "backup/1": { notice: "Backups run at noon." } };
  const { status, files } = await unit.reconcile({ config: { text: "Hello" }, relations: { notices: [{ units }] } });
  expect(status.kind).toBe("active");
  expect(files["/etc/motd"]).toBe("Hello\nBackups run at noon.\n");
  expect((await unit.runAction("show", { shout: true })).results).toEqual({ text: "HELLO\nBACKUPS RUN AT NOON.\n" });
  expect((await unit.remove()).files["/etc/motd"]).toBeUndefined();
});
