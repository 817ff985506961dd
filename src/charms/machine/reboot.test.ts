import { expect, test, vi } from "vitest";
import { bootIdOf, carryOutReboot } from "./reboot.ts";
import { warnOfRebootWish } from "./reboot-wish.ts";

const statOf = (name, started, time = 5) =>
  `1 (${name}) S 0 1 1 0 -1 4194560 9 9 0 0 ${time} 7 0 0 20 0 1 0 ${started} 2 3\n`;
const idOf = (kernel, stat) => bootIdOf({ read: (path) => (path === "/proc/1/stat" ? stat : kernel) });

test("a boot's id changes with the kernel or with init, and with nothing else", () => {
  const id = idOf("a\n", statOf("systemd", 12));
  expect(id).toBe("a 12");
  expect(idOf("a\n", statOf("an) odd (name", 12, 900))).toBe(id);
  expect(idOf("b\n", statOf("systemd", 12))).not.toBe(id);
  expect(idOf("a\n", statOf("systemd", 13))).not.toBe(id);
});

test("a machine that could not tell its boots apart is never rebooted", async () => {
  const host = { read: () => undefined, run: vi.fn() };
  const context = { cluster: { name: "a" }, host, reboot: { serial: 0, isOrdered: true } };
  await expect(carryOutReboot(context, {})).rejects.toMatchObject({ status: { kind: "blocked" } });
  expect(host.run).not.toHaveBeenCalled();
});

test.each([
  [
    {
      code: 1,
      stdout: "Core libraries or services have been updated\nReboot is required to fully utilize these updates.",
    },
    2,
  ],
  [{ code: 0, stdout: "Reboot should not be necessary." }, 0],
  [{ code: 1, stdout: "No such command: needs-restarting." }, 0],
])("dnf is asked seldom, and its answer %j is kept meanwhile", async (answer, warnings) => {
  const run = vi.fn(async () => answer);
  const context = { cluster: { name: "a" }, unit: { machine: "b" }, log: { warn: vi.fn() }, memory: new Map() };
  for (const minutes of [0, 3, 4]) {
    const host = { now: () => minutes * 60_000, read: (path) => (path.includes("dnf") ? "" : undefined), run };
    await warnOfRebootWish({ ...context, host });
  }
  expect(run).toHaveBeenCalledTimes(1);
  expect(context.log.warn).toHaveBeenCalledTimes(warnings);
});
