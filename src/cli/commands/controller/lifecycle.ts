import { KeelsonError } from "../../../basics/errors.ts";
import { plural } from "../../../basics/names.ts";
import { describeBackups } from "../../../model/backup/schedule.ts";
import { pause, systemClock } from "../../../system/clock.ts";
import { readIfPresent } from "../../../system/files.ts";
import { type ControllerConfig, homeAt, readConfig, readLogin } from "../../../system/home.ts";
import { isAlive } from "../../../system/processes/liveness.ts";
import { connectIfRunning, connectToStay, isShared, type Link } from "../../connect.ts";
import { bundleDirectory } from "../../installation.ts";
import { type Formatted, note, print, printable } from "../../output/output.ts";
import { spawnController } from "../../spawn-controller.ts";

async function describe(options: Formatted, link: Link | undefined): Promise<void> {
  const home = homeAt();
  const info = await link?.client.call("Keelson.Info", {});
  // Only a superuser is told.
  const backups =
    (await link?.client.call("Backups.ControllerStatus", {}).catch(() => undefined))?.summary ?? undefined;
  for (const warning of backups?.warnings ?? []) note(printable(`! ${warning}`));
  const age = backups ? `\n${printable(describeBackups(backups, Date.now()))}` : "";
  const value = {
    running: info !== undefined,
    pid: null,
    url: readLogin(home)?.url ?? null,
    home: home.directory,
    ...info,
    backups,
  };
  await print(options, value, () =>
    info
      ? `The controller is running at ${info.url} (pid ${info.pid}, version ${info.version}), with ${plural(info.clusters, "cluster")} and ${plural(info.agents, "agent")}.${age}`
      : "The controller is not running.",
  );
}

/** The controller that this home last started, if that is still there. On PostgreSQL it may be a standby. */
function ownProcess(): number | undefined {
  const pid = readLogin(homeAt())?.pid;
  return pid && /keelson.*\0controller\0serve/.test(readIfPresent(`/proc/${pid}/cmdline`) ?? "") ? pid : undefined;
}

export async function start(options: Formatted & ControllerConfig): Promise<void> {
  const home = homeAt();
  if (options.listen !== undefined && (options.listen || undefined) !== readConfig(home).listen) await stopOwn();
  const flags = options.listen === undefined ? [] : [`--listen=${options.listen}`];
  const failure = isShared() && !ownProcess() && (await spawnController(home, flags));
  if (failure) throw failure;
  await describe(options, await connectToStay(flags));
}

export async function status(options: Formatted): Promise<void> {
  await describe(options, await connectIfRunning());
}

async function awaitEnd(pid: number): Promise<void> {
  for (const deadline = Date.now() + 60_000; isAlive(pid); await pause(systemClock, 10)) {
    if (Date.now() > deadline)
      throw new KeelsonError("timeout", `the controller (pid ${pid}) has not stopped`, `See ${homeAt().log}.`);
  }
}

/** Returns once the controller's process has gone, or at once if it has reason to stay. */
export async function stopController({ client }: Link, onlyIfIdle: boolean): Promise<void> {
  if (isShared()) return;
  const { pid } = await client.call("Keelson.Info", {});
  if ((await client.call("Keelson.Stop", { onlyIfIdle })).stopping) await awaitEnd(pid);
}

/** Stops this home's controller, and never another home's. Returns whether there was one. */
async function stopOwn(): Promise<boolean> {
  if (readLogin(homeAt())?.remote)
    throw new KeelsonError("refused", "this home's controller is on another machine", "Run this command there.");
  const [link, pid] = isShared() ? [undefined, ownProcess()] : [await connectIfRunning()];
  if (link) await stopController(link, false);
  if (pid && process.kill(pid, "SIGTERM")) await awaitEnd(pid);
  return !!(link ?? pid);
}

export async function stop(options: Formatted): Promise<void> {
  const ran = await stopOwn();
  await print(options, { running: false }, () =>
    ran ? "The controller has stopped. Its clusters carry on." : "The controller is not running.",
  );
}

export async function move(options: Formatted & { database: string }): Promise<void> {
  const home = homeAt();
  const { moveHome } = await import("../../../daemon/move.ts");
  const artifacts = (await import("../../../artifacts/artifacts.ts")).settingsFromEnvironment(bundleDirectory);
  let ran = false;
  const moved = await moveHome({ home, artifacts }, options.database, async () => {
    ran = await stopOwn();
  }).finally(() => ran && spawnController(home, []));
  await print(
    options,
    moved,
    () => `Moved ${plural(moved.clusters.length, "cluster")} to PostgreSQL. The old store is kept as ${moved.kept}.`,
  );
}
