import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { KeelsonError } from "../basics/errors.ts";
import { readIfPresent } from "./files.ts";

/** Where one controller keeps its state. */
export interface Home {
  readonly directory: string;
  readonly database: string;
  /** The file with the key that encrypts the secrets in the database. */
  readonly key: string;
  /** The file that holds the home's `ControllerConfig`. */
  readonly config: string;
  readonly lock: string;
  readonly log: string;
  /** The file that says how the home's owner reaches the controller. */
  readonly login: string;
  /** The controller's CA, for other programs' clients. */
  readonly authority: string;
  /** Names the SSH agent of the last command that had one. The controller outlives login sessions, and their agents. */
  readonly sshAgent: string;
  /** The archives of users' charms. */
  readonly charms: string;
  clusterDirectory(uuid: string): string;
}

export interface ControllerLogin {
  readonly url: string;
  /** The URLs of the standbys, which are tried if the first controller does not answer. */
  readonly others?: readonly string[];
  readonly ca: string;
  readonly user: string;
  readonly password: string;
  /** The process id of the controller that last started, or 0 if it was stopped on purpose. */
  readonly pid: number;
  /** The login comes from `keelson login`, and this home has no controller of its own. */
  readonly remote?: boolean;
}

/** What a home's controller was last told by its flags. */
export interface ControllerConfig {
  /** PostgreSQL's URL. Without it the store is the home's own. */
  readonly database?: string;
  /** The `host:port` on which the controller listens besides loopback. */
  readonly listen?: string;
}

export function readConfig(home: Home): ControllerConfig {
  const text = readIfPresent(home.config) ?? "{}";
  try {
    const { database, listen } = JSON.parse(text) as ControllerConfig;
    return { database, listen };
  } catch {
    throw new KeelsonError(
      "failed",
      `${home.config} is damaged`,
      "Remove it. If the controller had --database or --listen, give those to `keelson controller serve` again.",
    );
  }
}

export function homeAt(path = process.env.KEELSON_HOME || join(homedir(), ".local/state/keelson")): Home {
  const directory = resolve(path);
  return {
    directory,
    database: join(directory, "store.db"),
    key: join(directory, "store.key"),
    config: join(directory, "controller.config"),
    lock: join(directory, "controller.lock"),
    log: join(directory, "controller.log"),
    login: join(directory, "controller.json"),
    authority: join(directory, "controller.ca.pem"),
    sshAgent: join(directory, "controller.ssh-agent"),
    charms: join(directory, "charms"),
    clusterDirectory: (uuid) => join(directory, "clusters", uuid),
  };
}

export function cacheDirectory(): string {
  return resolve(process.env.KEELSON_CACHE || join(homedir(), ".cache/keelson"));
}

/** The controller rewrites this file whenever it starts, so one that is damaged counts as absent. */
export function readLogin(home: Home): ControllerLogin | undefined {
  const text = readIfPresent(home.login);
  try {
    return text === undefined ? undefined : (JSON.parse(text) as ControllerLogin);
  } catch {
    return;
  }
}
