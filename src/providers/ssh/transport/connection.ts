/** One login through the system's OpenSSH client, shared by every command and tunnel to that host. */

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { formatDuration } from "../../../basics/duration.ts";
import { KeelsonError } from "../../../basics/errors.ts";
import { searchPath } from "../../../host/paths.ts";
import { type RunResult, run } from "../../../system/processes/run.ts";
import { shellLine } from "../../../system/processes/shell.ts";
import { loginFailure, type Target, warnsOfChangedKey } from "./failures.ts";

const loginDeadline = 30_000;
const scriptDeadline = 45_000;
const asOptions = (settings: Readonly<Record<string, string | number>>): string[] =>
  Object.entries(settings).map(([name, value]) => `-o${name}=${value}`);

/** These win over the user's configuration: nothing may prompt, and nothing of the user's is forwarded. */
const masterOptions = asOptions({
  BatchMode: "yes",
  ConnectTimeout: 6,
  ConnectionAttempts: 1,
  ServerAliveInterval: 5,
  ServerAliveCountMax: 3,
  ControlMaster: "yes",
  ControlPersist: "no",
  RequestTTY: "no",
  RemoteCommand: "none",
  LogLevel: "INFO",
  ClearAllForwardings: "yes",
  ForwardAgent: "no",
  ForwardX11: "no",
  PermitLocalCommand: "no",
});

const greeting = "keelson-user-id:";
/** This command waits for the end of its input, so the connection ends with this process, however that dies. */
const holdOpen = shellLine(["sh", "-c", `echo ${greeting}$(id -u); exec cat >/dev/null`]);

export interface Script {
  /** A failure reads as "<host>: could not <purpose>". */
  readonly purpose: string;
  readonly text: string;
  readonly input?: string | Readable;
  readonly unprivileged?: boolean;
  /** The deadline, in milliseconds, counts from the last input that the host took, so a slow link is no failure. */
  readonly deadline?: number;
}

export class SshConnection {
  /** Settles when the login has. */
  readonly opened: Promise<this>;
  isClosed = false;
  private isRoot = false;
  private readonly directory = mkdtempSync(join(tmpdir(), "keelson-ssh-"));
  private readonly socket = ["-S", join(this.directory, "s").replaceAll("%", "%%")];
  private readonly master: ChildProcessWithoutNullStreams;

  constructor(
    readonly target: Target,
    agent: string | undefined,
  ) {
    // The client runs in a session of its own, so that a jump host's client, which does not get the options, has no terminal to ask on.
    this.master = spawn("ssh", [...masterOptions, ...this.socket, ...target.options, "--", target.host, holdOpen], {
      cwd: "/",
      detached: true,
      env: { ...process.env, SSH_AUTH_SOCK: agent, SSH_ASKPASS_REQUIRE: "never", LC_ALL: "C" },
    });
    this.master.stdin.on("error", () => undefined);
    this.opened = this.awaitLogin();
  }

  close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    try {
      if (this.master.pid) process.kill(-this.master.pid, "SIGTERM");
    } catch {
      // It has ended by itself.
    }
    rmSync(this.directory, { recursive: true, force: true });
  }

  spawn(command: readonly string[], unprivileged = false, terminal = false): ChildProcessWithoutNullStreams {
    const sudo = this.isRoot || unprivileged ? [] : ["sudo", "-n", "--"];
    const setting = ["env", `PATH=${searchPath}`, "sh", "-c", 'cd /; umask 022; exec "$@"', "keelson exec"];
    // With an escape character, a line that starts with a tilde would be taken as an order to this client.
    const kind = terminal ? ["-tt", "-e", "none"] : ["-T"];
    return spawn("ssh", this.through(...kind, "--", this.target.host, shellLine([...sudo, ...setting, ...command])));
  }

  /** Returns how the script ended, and throws only if the connection did or the time ran out. */
  async attempt(script: Script): Promise<RunResult> {
    const { purpose, input = "", deadline = scriptDeadline } = script;
    const child = this.spawn(["sh", "-ec", `export LC_ALL=C\n${script.text}`], script.unprivileged);
    let isLate = false;
    // The master holds the script's pipes and one of the few sessions that sshd allows, so it has to end too.
    const timer = setTimeout(() => {
      isLate = true;
      child.kill("SIGKILL");
      this.close();
    }, deadline);
    const source = typeof input === "string" ? Readable.from([input]) : input;
    const [code, stdout, stderr] = await Promise.all([
      new Promise<number | null>((resolve, reject) => child.on("error", reject).on("close", resolve)),
      text(child.stdout),
      text(child.stderr),
      // A script that exits without reading its input is judged by its exit code.
      pipeline(
        source.on("data", () => timer.refresh()),
        child.stdin,
      ).catch(() => undefined),
    ]).finally(() => clearTimeout(timer));
    if (isLate) {
      throw new KeelsonError(
        "unavailable",
        `${this.target.label}: could not ${purpose}: no answer in ${formatDuration(deadline)}`,
        "Look on the host for a process that hangs, as on a dead network mount.",
      );
    }
    if (code !== null && code !== 255) return { code, stdout, stderr };
    this.close();
    throw new KeelsonError("unavailable", `${this.target.label}: the SSH connection was lost`);
  }

  async run(script: Script): Promise<string> {
    const { code, stdout, stderr } = await this.attempt(script);
    if (code === 0) return stdout;
    const said = stderr.trim().split("\n").slice(-3).join("; ") || `exit ${code}`;
    throw new KeelsonError("failed", `${this.target.label}: could not ${script.purpose}: ${said}`);
  }

  /** Leads a port on the host's loopback to one here. The host chooses it, as a dead tunnel may still hold the last. */
  async forward(port: string): Promise<number> {
    const request = this.through("-O", "forward", "-R", `0:127.0.0.1:${port}`, "--", this.target.host);
    const { code, stdout, stderr } = await run(["ssh", ...request], { mayFail: true, timeout: scriptDeadline });
    if (code === 0 && Number(stdout) > 0) return Number(stdout);
    if (!stderr.includes("forwarding request failed"))
      throw new KeelsonError("unavailable", `${this.target.label}: the SSH connection was lost`);
    throw new KeelsonError(
      "refused",
      `${this.target.label}: sshd refuses the reverse tunnel by which the agent reaches the controller`,
      "Set `AllowTcpForwarding remote` or `yes` in its sshd_config, and take any restriction off the key.",
    );
  }

  /** Returns a Unix socket here that leads to a port on the host's loopback. */
  async reach(port: number): Promise<string> {
    const path = join(this.directory, `${port}`);
    const request = this.through("-O", "forward", "-L", `${path}:127.0.0.1:${port}`, "--", this.target.host);
    if (!existsSync(path)) await run(["ssh", ...request], { timeout: scriptDeadline });
    return path;
  }

  /** Arguments for a client that uses this connection, and that could make no other. */
  private through(...args: string[]): string[] {
    return ["-F", "/dev/null", ...this.socket, ...asOptions({ ProxyCommand: "false", LogLevel: "ERROR" }), ...args];
  }

  private awaitLogin(): Promise<this> {
    const { label, host, options } = this.target;
    const output = { stdout: "", stderr: "" };
    const failure = (): KeelsonError => loginFailure(label, shellLine(["ssh", ...options, host]), output.stderr);
    let deadline: NodeJS.Timeout | undefined;
    return new Promise<this>((resolve, reject) => {
      deadline = setTimeout(() => reject(failure()), loginDeadline);
      this.master.stderr.setEncoding("utf8").on("data", (more: string) => {
        output.stderr = (output.stderr + more).slice(-16_384);
      });
      this.master.stdout.setEncoding("utf8").on("data", (more: string) => {
        output.stdout = (output.stdout + more).slice(-16_384);
        const [, noise, user] = new RegExp(`^(.*)${greeting}(\\d+)\\n`, "s").exec(output.stdout) ?? [];
        if (user === undefined) return;
        this.isRoot = user === "0";
        if (warnsOfChangedKey(output.stderr)) reject(failure());
        else if (!noise) resolve(this);
        else {
          const hint = "Make its start-up files silent where there is no terminal, as scp needs too.";
          reject(
            new KeelsonError("refused", `${label}: the login shell prints text, which would spoil transfers`, hint),
          );
        }
      });
      this.master.on("error", () =>
        reject(new KeelsonError("refused", "ssh is not installed", "Install the OpenSSH client (openssh-client).")),
      );
      this.master.on("close", (code) => {
        this.close();
        const said = (output.stdout + output.stderr).trim().split("\n").at(-1);
        const cause = `${label}: the login gives no POSIX shell (${said || `exit ${code}`})`;
        reject(
          code === 255 || code === null ? failure() : new KeelsonError("refused", cause, "Log in as another user."),
        );
      });
    })
      .catch((error: unknown) => {
        this.close();
        throw error;
      })
      .finally(() => clearTimeout(deadline));
  }
}
