/** A home and a working directory of a test's own, used through the command line as a user would. */
import { spawn } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { stringify } from "yaml";

export const repository = resolve(import.meta.dirname, "../..");

export function start(command, { input = "", ...options } = {}) {
  const child = spawn(command[0], command.slice(1), options);
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"])
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  child.stdin.on("error", () => undefined);
  if (input !== null) child.stdin.end(input);
  const ended = new Promise((settle, reject) =>
    child.on("error", reject).on("close", (code) => settle({ code, ...output })),
  );
  return { child, output, ended };
}

export async function succeed(command, options = {}) {
  const { code, stdout, stderr } = await start(command, options).ended;
  if (code !== 0) throw new Error(`${command.join(" ")} exited with ${code}:\n${stderr}${stdout}`);
  return stdout;
}

/** Tries until `check` stops throwing. */
export async function eventually(check, timeout = 180_000) {
  for (const deadline = Date.now() + timeout; ; await new Promise((wake) => setTimeout(wake, 200))) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

export class Site {
  readonly directory = mkdtempSync(join(process.env.KEELSON_TEST_ROOT ?? tmpdir(), "keelson-"));
  readonly home = join(this.directory, "home");
  program = [join(repository, "bin/keelson")];

  constructor(readonly env = {}) {}

  private get options() {
    return { cwd: this.directory, env: { ...process.env, KEELSON_HOME: this.home, ...this.env } };
  }

  start(args, options = {}) {
    return start([...this.program, ...args], { ...this.options, ...options });
  }

  try(...args) {
    return this.start(args).ended;
  }

  /** Returns its standard output, and throws unless it exits 0. */
  run(...args) {
    return succeed([...this.program, ...args], this.options);
  }

  async json(...args) {
    return JSON.parse(await this.run(...args, "--format", "json"));
  }

  write(name, content) {
    const path = join(this.directory, name);
    writeFileSync(path, typeof content === "string" || Buffer.isBuffer(content) ? content : stringify(content));
    return path;
  }

  get login() {
    return JSON.parse(readFileSync(join(this.home, "controller.json"), "utf8"));
  }

  async killController() {
    const { pid } = this.login;
    process.kill(pid, "SIGKILL");
    await eventually(() => {
      if (existsSync(`/proc/${pid}`) && !readFileSync(`/proc/${pid}/stat`, "utf8").includes(") Z "))
        throw new Error("still alive");
    });
  }

  async close() {
    if (existsSync(join(this.home, "controller.json"))) {
      for (const { name } of await this.json("list")) await this.run("down", name, "--yes", "--force");
      await this.run("controller", "stop");
    }
    rmSync(this.directory, { recursive: true, force: true });
  }
}
