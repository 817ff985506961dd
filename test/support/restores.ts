/** What the real tests of `restore --in-place` share between the engines. */
import { afterEach, expect } from "vitest";
import { eventually } from "./site.ts";

export const patience = 100_000;
export const confirmed = ["--yes", "--timeout", "100s"];

const hold = "/etc/systemd/system/keelson-agent.service.d/hold.conf";

export const sh = (cluster, machine, script) => cluster.on(machine, "sh", "-ec", script);

export const expectReady = (cluster) =>
  eventually(async () => expect((await cluster.status()).state).toBe("ready"), patience);

/** When these machines are next powered on, all but their agents will start. */
export async function powerOffWithoutAgents(cluster, machines) {
  const script = `mkdir -p "$(dirname ${hold})"; printf '[Service]\\nExecStart=\\nExecStart=/bin/sleep infinity\\n' > ${hold}; sync ${hold}`;
  await Promise.all(machines.map((machine) => sh(cluster, machine, script)));
  await Promise.all(machines.map((machine) => cluster.keelson("local stop", machine)));
}

export const startAgent = (cluster, machine) =>
  sh(cluster, machine, `rm ${hold}; systemctl daemon-reload; systemctl restart keelson-agent`);

/** Returns the words of the restore that `why` offers for a lost quorum. */
export function remedyForLostQuorum(cluster) {
  return eventually(async () => {
    const { stdout } = await cluster.site.try("why", cluster.name);
    expect(stdout).toMatch(/lost its quorum[^`]*`keelson restore /);
    return /lost its quorum[^`]*`keelson (restore [^`]+)`/.exec(stdout)[1].split(" ");
  }, patience);
}

export function explainFailures(cluster, services) {
  afterEach(async ({ task }) => {
    if (task.result?.state !== "fail") return;
    const { site, name } = cluster;
    for (const { message } of task.result.errors ?? []) console.error(message);
    for (const command of [["why"], ["events", "--lines=90"]]) console.error((await site.try(...command, name)).stdout);
    const journal = ["journalctl", "--no-pager", "--lines=12", ...services.map((service) => `--unit=${service}`)];
    for (const machine of (await cluster.status()).machines)
      console.error(machine.name, (await site.try("exec", name, machine.name, "--", ...journal)).stdout);
  });
}
