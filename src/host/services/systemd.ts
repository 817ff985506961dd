import type { System } from "../system.ts";

export interface ServiceState {
  /** `restarting` is between a crash and systemd's next try, or on the way up. */
  readonly phase: "running" | "restarting" | "stopped";
  /** How often systemd has restarted it since it was last started by request. */
  readonly restarts: number;
}

/** The few things that Keelson asks of systemd. */
export class Systemd {
  constructor(private readonly system: System) {}

  async state(name: string): Promise<ServiceState> {
    const { stdout } = await this.system.run([
      "systemctl",
      "show",
      "--property=ActiveState,NRestarts,Job",
      `${name}.service`,
    ]);
    const state = /^ActiveState=(.*)$/m.exec(stdout)?.[1];
    // At a boot, a service is inactive for as long as its start is queued behind another's.
    const isOnItsWay = state === "activating" || (state === "inactive" && /^Job=\d/m.test(stdout));
    return {
      phase: state === "active" || state === "reloading" ? "running" : isOnItsWay ? "restarting" : "stopped",
      restarts: Number(/^NRestarts=(\d+)$/m.exec(stdout)?.[1] ?? 0),
    };
  }

  /** systemd keeps a link for each unit that it has started and not stopped, which is much cheaper to read than its state. */
  async isStopped(name: string): Promise<boolean> {
    const links = this.system.list("/run/systemd/units");
    if (links.length > 0 && !links.includes(`invocation:${name}.service`)) return true;
    return (await this.state(name)).phase === "stopped";
  }

  /** Has systemd start, restart, reload or stop a service. Returns whether that worked. */
  async control(verb: "start" | "restart" | "reload" | "stop", name: string): Promise<boolean> {
    return (await this.system.run(["systemctl", verb, `${name}.service`], { mayFail: true })).code === 0;
  }

  async rereadUnits(): Promise<void> {
    await this.system.run(["systemctl", "daemon-reload"]);
  }

  /** The last lines of its journal. One that keeps crashing may be starting again by now, so those before its last exit say more. */
  async journal(name: string, toLastExit = false): Promise<string[]> {
    const command = ["journalctl", "--no-pager", "--quiet", "--output=cat", "--lines=300", `--unit=${name}.service`];
    const { stdout } = await this.system.run(command, { mayFail: true });
    const lines = stdout.split("\n").filter((line) => line.trim());
    const exit = lines.findLastIndex((line) => line.startsWith(`${name}.service: Main process exited`));
    const upToExit = lines.slice(0, toLastExit && exit >= 0 ? exit + 1 : undefined);
    return upToExit.slice(-12).map((line) => line.slice(0, 500));
  }
}
