import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { readdir, rmdir } from "node:fs/promises";
import { join } from "node:path";
import { errnoOf, KeelsonError } from "../../basics/errors.ts";
import { pause, systemClock } from "../../system/clock.ts";
import { readIfPresent } from "../../system/files.ts";
import { run } from "../../system/processes/run.ts";

/** To systemd, SIGRTMIN+4 means "power off". */
const powerOffSignal = 38;

/** Reading fails in more than one way for a process that is just going. */
function statOf(pid: number | undefined): string {
  try {
    return readIfPresent(`/proc/${pid}/stat`) ?? "";
  } catch {
    return "";
  }
}

/** One cluster's containers. */
export class Runc {
  private readonly runc: readonly string[];

  constructor(private readonly stateDirectory: string) {
    this.runc = ["runc", "--root", stateDirectory];
  }

  async state(id: string): Promise<{ status: string; pid: number } | undefined> {
    if (!existsSync(join(this.stateDirectory, id))) return;
    const { code, stdout } = await run([...this.runc, "state", id], { mayFail: true });
    return code === 0 ? (JSON.parse(stdout) as { status: string; pid: number }) : undefined;
  }

  /**
   * Makes the container, with its first process waiting, and returns that process's id. The overlay is mounted in a
   * mount namespace that only the container keeps, so the machine outside never has a mount to clean up.
   */
  async create(id: string, directory: string): Promise<number> {
    const script =
      'umask 022; exec </dev/null >boot.log 2>&1; mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work keelson root; exec "$@"';
    const create = [...this.runc, "create", "--pid-file=pid", id];
    const { code } = await run(["unshare", "--mount", "sh", "-ec", script, "sh", ...create], {
      cwd: directory,
      mayFail: true,
    });
    const pid = code === 0 && Number(readIfPresent(join(directory, "pid")));
    if (pid) return pid;
    const said = readIfPresent(join(directory, "boot.log"))?.trim().split("\n").slice(-3).join("; ");
    throw new KeelsonError(
      "failed",
      `could not create the container: ${said || `exit ${code}`}`,
      "Run `keelson doctor`.",
    );
  }

  async start(id: string): Promise<void> {
    await run([...this.runc, "start", id]);
  }

  async isRunning(id: string): Promise<boolean> {
    return (await this.state(id))?.status === "running";
  }

  async freeze(id: string, isFrozen: boolean): Promise<void> {
    const status = (await this.state(id))?.status;
    if (status === (isFrozen ? "running" : "paused")) await run([...this.runc, isFrozen ? "pause" : "resume", id]);
  }

  /** Asks the container's systemd to power off, and waits for that, though no longer than `patience` milliseconds. */
  async powerOff(id: string, patience: number): Promise<void> {
    const { status, pid } = (await this.state(id)) ?? {};
    if (status !== "running") return;
    await run([...this.runc, "kill", id, `${powerOffSignal}`], { mayFail: true });
    // A first process that has ended stays a zombie for as long as whoever has adopted it takes to notice.
    const isAlive = (): boolean => /\) [^ZX] [^)]*$/.test(statOf(pid));
    for (const deadline = Date.now() + patience; isAlive() && Date.now() < deadline; ) await pause(systemClock, 50);
  }

  /** Kills everything in it and removes its cgroups. It is no error if there is no such container. */
  async delete(id: string): Promise<void> {
    await run([...this.runc, "delete", "--force", id]);
  }

  /** The file is written from inside the container, since the layers of a mounted overlay must not be touched. */
  async replaceFile(id: string, path: string, content: string): Promise<void> {
    const script = 'umask 077; cat >"$1.new"; mv "$1.new" "$1"';
    await run([...this.runc, "exec", id, "/bin/sh", "-ec", script, "sh", path], { input: content });
  }

  /** The command goes through a shell that only looks it up, so that one that is missing ends with 127 as it would over SSH. */
  exec(id: string, command: readonly string[]): ChildProcessWithoutNullStreams {
    const [program = "", ...args] = this.runc;
    // The command would inherit the controller's umask, and make files that only root can read.
    const script = 'umask 022; exec "$@"';
    return spawn(program, [...args, "exec", id, "/bin/sh", "-c", script, "keelson exec", ...command]);
  }
}

async function subdirectories(path: string): Promise<string[]> {
  const entries = await readdir(path, { withFileTypes: true }).catch(() => []);
  return entries.filter((entry) => entry.isDirectory()).map(({ name }) => name);
}

async function removeCgroup(path: string): Promise<void> {
  for (let tries = 0; ; tries++) {
    for (const pid of readIfPresent(join(path, "cgroup.procs"))?.split("\n").map(Number).filter(Boolean) ?? []) {
      try {
        process.kill(pid, "SIGKILL");
      } catch {
        // It has ended by itself.
      }
    }
    for (const name of await subdirectories(path)) await removeCgroup(join(path, name));
    try {
      return await rmdir(path);
    } catch (error) {
      if (errnoOf(error) === "ENOENT") return;
      if (tries >= 100) throw error;
      await pause(systemClock, 50);
    }
  }
}

/** A runc that was killed half way leaves cgroups, and perhaps processes, that it has no record of. */
export async function sweepCgroups(isOurs: (name: string) => boolean, path = "/sys/fs/cgroup"): Promise<void> {
  for (const name of await subdirectories(path)) {
    if (isOurs(name)) await removeCgroup(join(path, name));
    else if (!name.startsWith("keelson-")) await sweepCgroups(isOurs, join(path, name));
  }
}
