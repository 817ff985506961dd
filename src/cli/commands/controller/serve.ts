import { closeSync, openSync } from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { settingsFromEnvironment } from "../../../artifacts/artifacts.ts";
import { parseDuration } from "../../../basics/duration.ts";
import { KeelsonError, messageOf } from "../../../basics/errors.ts";
import { runDaemon } from "../../../daemon/daemon.ts";
import { toFailure } from "../../../rpc/envelope.ts";
import type { ControllerConfig } from "../../../system/home.ts";
import { homeAt } from "../../../system/home.ts";
import { bundleDirectory } from "../../installation.ts";

function certificateLifetime(): number {
  const lifetime = parseDuration(process.env.KEELSON_CERTIFICATE_LIFETIME || "365d");
  if (!lifetime || lifetime < 60_000)
    throw new KeelsonError("invalid", "KEELSON_CERTIFICATE_LIFETIME must be a duration of 1m or more, such as 90d");
  return lifetime;
}

/** When a command has started it in the background, that command is told how the start went. */
function tellParent(message: object): Promise<unknown> {
  return new Promise((resolve) =>
    process.connected ? process.send?.(message, undefined, undefined, resolve) : resolve(undefined),
  );
}

/** Says whether the command that started this process wants a controller after all. */
function isWanted(): Promise<boolean> {
  return new Promise((resolve) => {
    process.once("message", () => resolve(true)).once("disconnect", () => resolve(false));
    if (!process.connected) resolve(false);
  });
}

/** A file that is opened gets the lowest number that is free, so the log takes the place of each stream in turn. */
function writeOutputTo(log: string): void {
  for (const stream of [1, 2]) {
    closeSync(stream);
    openSync(log, "a", 0o600);
  }
}

export async function serve({
  onDemand = false,
  whenTold,
  database,
  listen,
}: ControllerConfig & { onDemand?: boolean; whenTold?: boolean }): Promise<void> {
  if (whenTold && !(await isWanted())) return;
  process.umask(0o077);
  const stopping = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stopping.abort());
  // A full disk must not end the controller through its log.
  process.stderr.on("error", () => undefined);
  const logger = pino({ base: undefined, timestamp: pino.stdTimeFunctions.isoTime }, process.stderr);
  try {
    if (whenTold) writeOutputTo(homeAt().log);
    await runDaemon({
      home: homeAt(),
      logger,
      onDemand,
      database,
      listen,
      signal: stopping.signal,
      artifacts: settingsFromEnvironment(bundleDirectory),
      dashboard: join(bundleDirectory, "dashboard"),
      certificateLifetime: certificateLifetime(),
      onReady: () => void tellParent({}),
    });
  } catch (error) {
    await tellParent(
      toFailure(
        error instanceof KeelsonError
          ? error
          : new KeelsonError("failed", `the controller could not start: ${messageOf(error)}`),
      ),
    );
    throw error;
  }
}
