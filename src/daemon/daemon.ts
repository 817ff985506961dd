/** The controller's process: its home, its store, and the login that it leaves for the home's owner. */

import { existsSync } from "node:fs";
import { chmod, mkdir, readdir, stat } from "node:fs/promises";
import { setImmediate as gather } from "node:timers/promises";
import { describeError, KeelsonError } from "../basics/errors.ts";
import { tryLock } from "../system/file-lock.ts";
import { writeAtomically } from "../system/files.ts";
import { type Home, readConfig, readLogin } from "../system/home.ts";
import { closeHomeStore, openHomeStore } from "./home-store.ts";
import { leaveLogin, markStopped } from "./owner-login.ts";
import { type DaemonOptions, publicUrlOf, serve } from "./serving.ts";
import { tuneV8 } from "./v8-tuning.ts";

const stickyBit = 0o1000;

/** A directory that holds other things, such as /tmp, is not Keelson's to close. Its own files are private anyway. */
async function prepareHome(home: Home): Promise<void> {
  await mkdir(home.directory, { recursive: true, mode: 0o700 });
  const isOurs = (name: string): boolean => /^(store\.|controller\.|clusters$|charms$|juju$|lost\+found$)/.test(name);
  const [{ mode }, names] = await Promise.all([stat(home.directory), readdir(home.directory)]);
  if (!(mode & stickyBit) && names.every(isOurs)) await chmod(home.directory, 0o700);
  if (readLogin(home)?.remote)
    throw new KeelsonError(
      "refused",
      `${home.directory} is logged in to another controller`,
      "Run `keelson logout`, or set KEELSON_HOME.",
    );
}

/** A SQLite home has one controller at a time. */
async function runAlone(options: DaemonOptions): Promise<void> {
  const { home } = options;
  const release = tryLock(home.lock);
  if (!release) throw new KeelsonError("locked", `a controller is already running for ${home.directory}`);
  try {
    const { store, keyring, database } = await openHomeStore(home, { gather });
    const addresses = (): string[] => [publicUrlOf(options) ?? []].flat();
    const onServing = (url: string, ca: string): Promise<void> => leaveLogin(home, keyring, { url, ca });
    await serve(options, { store, keyring, addresses, onServing }).finally(() => closeHomeStore(home, store, database));
    await markStopped(home).catch((error: unknown) => options.logger.warn({}, describeError(error)));
  } finally {
    release();
  }
}

/** Returns when the controller has stopped. Flags that have once worked are kept for later starts. */
export async function runDaemon(given: DaemonOptions): Promise<void> {
  const { home } = given;
  tuneV8();
  await prepareHome(home);
  const held = readConfig(home);
  const config = { database: given.database ?? held.database, listen: (given.listen ?? held.listen) || undefined };
  if (config.database && existsSync(home.database))
    throw new KeelsonError(
      "refused",
      `${home.directory} has a store of its own`,
      "Move it with `keelson controller move`, or use a new home.",
    );
  const onReady = (): void => {
    const text = JSON.stringify(config);
    const saving = text === JSON.stringify(readConfig(home)) ? Promise.resolve() : writeAtomically(home.config, text);
    void saving.catch((error: unknown) => given.logger.warn({}, describeError(error))).then(given.onReady);
  };
  const options = { ...given, ...config, onReady };
  await (config.database ? (await import("./standby.ts")).runStandby(options, config.database) : runAlone(options));
}
