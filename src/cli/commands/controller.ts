import { KeelsonError } from "../../model/errors.ts";
import { plural } from "../../model/names.ts";
import { pause, systemClock } from "../../system/clock.ts";
import { readIfPresent } from "../../system/files.ts";
import { homeAt, readLogin } from "../../system/home.ts";
import { connect, connectIfRunning, isAlive, type Link } from "../connect.ts";
import { type Formatted, print } from "../output.ts";

async function describe(options: Formatted, link: Link | undefined): Promise<void> {
  const home = homeAt();
  const info = await link?.client.call("Keelson.Info", {});
  const value = {
    running: info !== undefined,
    pid: null,
    url: readLogin(home)?.url ?? null,
    home: home.directory,
    ...info,
  };
  await print(options, value, () =>
    info
      ? `The controller is running at ${info.url} (pid ${info.pid}, version ${info.version}), with ${plural(info.clusters, "cluster")} and ${plural(info.agents, "agent")}.`
      : "The controller is not running.",
  );
}

export async function start(options: Formatted): Promise<void> {
  await describe(options, await connect({ onDemand: false }));
}

export async function status(options: Formatted): Promise<void> {
  await describe(options, await connectIfRunning());
}

/** Where nothing reaps orphans, a process that has ended stays as a zombie. */
const hasEnded = (pid: number): boolean => !isAlive(pid) || /\) Z /.test(readIfPresent(`/proc/${pid}/stat`) ?? "");

/** Returns once its process has gone, or at once if it has reason to stay. */
export async function stopController({ client }: Link, onlyIfIdle: boolean): Promise<void> {
  const { pid } = await client.call("Keelson.Info", {});
  if (!(await client.call("Keelson.Stop", { onlyIfIdle })).stopping) return;
  for (const deadline = Date.now() + 60_000; !hasEnded(pid); await pause(systemClock, 10)) {
    if (Date.now() > deadline)
      throw new KeelsonError("timeout", `the controller (pid ${pid}) has not stopped`, `See ${homeAt().log}.`);
  }
}

export async function stop(options: Formatted): Promise<void> {
  const link = await connectIfRunning();
  if (link) await stopController(link, false);
  await print(options, { running: false }, () =>
    link ? "The controller has stopped. Its clusters carry on." : "The controller is not running.",
  );
}
