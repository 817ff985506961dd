/** A node's part in `keelson reboot`, under either engine. */
import { blocked, type Context, type Host, maintenance, NotReady, waiting } from "../../sdk/index.ts";
import { type Leader, vacate } from "./disruption.ts";

export type RebootContext = Pick<Context, "cluster" | "host" | "reboot"> & {
  readonly config: { readonly "drain-timeout": string };
};

/** A container has the boot id of the kernel that it shares, so the moment at which its init started is added. */
export function bootIdOf(host: Pick<Host, "read">): string | undefined {
  const kernel = host.read("/proc/sys/kernel/random/boot_id")?.trim();
  // The start time is the twentieth field after the program's name, which may itself hold spaces and brackets.
  const started = host
    .read("/proc/1/stat")
    ?.replace(/^.*\) /s, "")
    .split(" ")[19];
  return kernel && started ? `${kernel} ${started}` : undefined;
}

/** The machine's own systemd does it. In a container that ends the container and no more, and its provider starts it again. */
async function rebootNow(host: Host, hint: string): Promise<never> {
  const { code, stderr } = await host.run(["systemctl", "reboot"], { mayFail: true });
  if (code === 0) throw new NotReady(maintenance("rebooting", { retryIn: 10_000 }));
  throw new NotReady(
    waiting("systemd to accept the reboot", { detail: stderr.trim().split("\n"), hint, retryIn: 5000 }),
  );
}

/** Drains the node and reboots it, if that has been asked for. It throws `NotReady` until the machine has booted anew. */
export async function carryOutReboot({ cluster, config, host, reboot }: RebootContext, leader: Leader): Promise<void> {
  if (!reboot) return;
  const hint = `\`keelson reboot ${cluster.name} --cancel\` calls off the reboot.`;
  const boot = bootIdOf(host);
  if (!boot) throw new NotReady(blocked("it could not tell that it has rebooted, as /proc has no boot id", { hint }));
  if (reboot.boot !== undefined && reboot.boot !== boot) return reboot.reportBoot(boot);
  host.permit("reboot");
  // Each reboot has a purpose of its own, so that the answer to an earlier drain is not taken for this one's.
  vacate(host, leader, `reboot (number ${reboot.serial + 1})`, config["drain-timeout"], hint);
  reboot.reportBoot(boot);
  if (reboot.isOrdered) await rebootNow(host, hint);
  throw new NotReady(maintenance("drained, and about to reboot"));
}
