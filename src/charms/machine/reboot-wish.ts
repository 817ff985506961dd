/** Tells the user when a host's updates need a reboot. */
import type { Context } from "../../sdk/index.ts";

type WishContext = Pick<Context, "cluster" | "host" | "log" | "memory" | "unit">;

/** Debian and Ubuntu write the first of these, and SUSE the second. */
const markers = ["/run/reboot-required", "/run/reboot-needed"];
/** dnf takes a second or two to answer, so it is asked seldom, and not while a node comes up. */
const firstAskAfter = 2 * 60_000;
const askInterval = 15 * 60_000;
const memoryKey = "reboot wish";

interface DnfAnswer {
  readonly askAt: number;
  readonly wantsReboot: boolean;
}

/** The RHEL family leaves no file. dnf exits with 1 for yes, but also for an error, so its words are read too. */
async function dnfWantsReboot({ host, memory }: WishContext): Promise<boolean> {
  if (host.read("/etc/dnf/dnf.conf") === undefined) return false;
  const now = host.now();
  let answer = (memory.get(memoryKey) as DnfAnswer | undefined) ?? { askAt: now + firstAskAfter, wantsReboot: false };
  if (now >= answer.askAt) {
    const command = ["env", "LC_ALL=C", "dnf", "--cacheonly", "--disablerepo=*", "needs-restarting", "--reboothint"];
    const result = await host.run(command, { mayFail: true, timeout: 20_000 }).catch(() => undefined);
    answer = { askAt: now + askInterval, wantsReboot: result?.code === 1 && /reboot is required/i.test(result.stdout) };
  }
  memory.set(memoryKey, answer);
  return answer.wantsReboot;
}

export async function warnOfRebootWish(context: WishContext): Promise<void> {
  const { cluster, host, log, unit } = context;
  if (markers.some((path) => host.read(path) !== undefined) || (await dnfWantsReboot(context)))
    log.warn(`${unit.machine} needs a reboot for its updates. Run \`keelson reboot ${cluster.name} ${unit.machine}\`.`);
}
