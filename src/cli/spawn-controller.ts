/** Starts a home's controller in the background. */
import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, mkdirSync, openSync, renameSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { KeelsonError } from "../basics/errors.ts";
import { type Failure, fromFailure } from "../rpc/envelope.ts";
import { cacheDirectory, type Home, homeAt, readLogin } from "../system/home.ts";
import { cliPath } from "./installation.ts";

const longestLog = 10 * 1024 * 1024;

export const onDemandFlags: readonly string[] = ["--on-demand"];

/** This process has loaded the controller's code, and touches nothing until it is told to begin. */
let spare: ChildProcess | undefined;

function launch(home: Home, flags: readonly string[], output: number | "ignore"): ChildProcess {
  const { KEELSON_PASSPHRASE: _, KEELSON_ARTIFACTS: supplied, ...inherited } = process.env;
  const env = {
    ...inherited,
    KEELSON_HOME: home.directory,
    KEELSON_CACHE: cacheDirectory(),
    KEELSON_ARTIFACTS: supplied && resolve(supplied),
  };
  const args = [cliPath, "controller", "serve", ...flags];
  return spawn(process.execPath, args, { cwd: "/", env, detached: true, stdio: ["ignore", output, output, "ipc"] });
}

/**
 * Loading the controller takes as long as reading a cluster file and checking the machine, so `up` does both at once.
 * If the command ends without having needed a controller, the process ends with it.
 */
export function loadControllerAhead(): void {
  const home = homeAt();
  const login = readLogin(home);
  if (login && (login.remote || login.pid !== 0)) return;
  // A process that cannot be started now is tried again when it is needed, and the error is reported then.
  spare = launch(home, [...onDemandFlags, "--when-told"], "ignore").on("error", () => undefined);
}

function begin(home: Home, flags: readonly string[]): ChildProcess {
  const loaded = flags === onDemandFlags && spare?.connected ? spare : undefined;
  spare = undefined;
  if (loaded) {
    loaded.send("begin");
    return loaded;
  }
  const log = openSync(home.log, "a", 0o600);
  const child = launch(home, flags, log);
  closeSync(log);
  return child;
}

/** Resolves when the new controller serves, or with the reason that it did not. */
export function spawnController(home: Home, flags: readonly string[]): Promise<KeelsonError | undefined> {
  mkdirSync(home.directory, { recursive: true, mode: 0o700 });
  if ((statSync(home.log, { throwIfNoEntry: false })?.size ?? 0) > longestLog) renameSync(home.log, `${home.log}.1`);
  const child = begin(home, flags);
  return new Promise<KeelsonError | undefined>((settle) => {
    child.once("message", (failure: Partial<Failure>) => settle(failure.error ? fromFailure(failure) : undefined));
    child.once("error", (error) =>
      settle(new KeelsonError("failed", `could not start the controller: ${error.message}`)),
    );
    child.once("disconnect", () =>
      settle(new KeelsonError("failed", "the controller ended as it started", `See ${home.log}.`)),
    );
  }).finally(() => {
    if (child.connected) child.disconnect();
    child.unref();
  });
}
