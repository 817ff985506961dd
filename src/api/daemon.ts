/** Puts a controller together from real parts, and runs it. */

import { randomInt, randomUUID } from "node:crypto";
import { chmod, mkdir, readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { type ArtifactSettings, Artifacts } from "../artifacts/artifacts.ts";
import { Blobs } from "../artifacts/blobs.ts";
import { CharmShelf } from "../artifacts/charm-shelf.ts";
import { Controller } from "../controller/controller.ts";
import { owner } from "../controller/logins.ts";
import { request, stream } from "../host/http.ts";
import type { Authority } from "../model/entities.ts";
import { describeError, KeelsonError } from "../model/errors.ts";
import { controllerNames } from "../model/names.ts";
import { x509Pki as pki } from "../pki/certificates.ts";
import { generateKey } from "../pki/keys.ts";
import { createProviders, type Providers } from "../providers/index.ts";
import { cloudLoginFor } from "../providers/openstack/clouds-file.ts";
import { openSqlite } from "../store/database.ts";
import { type Keyring, loadKeyring } from "../store/keyring.ts";
import { Store } from "../store/store.ts";
import { systemClock as clock } from "../system/clock.ts";
import { tryLock } from "../system/file-lock.ts";
import { writeAtomically } from "../system/files.ts";
import type { ControllerLogin, Home } from "../system/home.ts";
import type { Logger } from "../system/logger.ts";
import { version } from "../system/version.ts";
import { ApiServer, loopback, type TlsIdentity } from "./server.ts";

const day = 86_400_000;
const stickyBit = 0o1000;

export interface DaemonOptions {
  readonly home: Home;
  readonly artifacts: ArtifactSettings;
  readonly logger: Logger;
  readonly certificateLifetime: number;
  /** It was started for a command's sake, so it ends when its last cluster has gone. */
  readonly onDemand: boolean;
  readonly providers?: Providers;
  readonly signal: AbortSignal;
  onReady(login: ControllerLogin): void;
}

/** Held in memory only, and made afresh at each start and each day. */
async function newIdentity(authority: Authority): Promise<TlsIdentity> {
  const { privateKey, publicKey } = generateKey();
  const identity = {
    commonName: "keelson-controller",
    usages: ["server"],
    names: [...controllerNames, loopback],
  } as const;
  return {
    key: privateKey,
    cert: await pki.sign(authority, publicKey, identity, clock.now(), clock.now() + 365 * day),
  };
}

/** Below the range of ephemeral ports, so that no passing connection can be holding it at the next start. */
async function choosePort(server: ApiServer): Promise<number> {
  for (let tries = 0; ; tries++) {
    server.port = randomInt(17_070, 30_000);
    try {
      await server.open(loopback);
      return server.port;
    } catch (error) {
      if (tries >= 20) throw error;
    }
  }
}

async function serve(options: DaemonOptions, store: Store, keyring: Keyring): Promise<void> {
  const { home, logger, certificateLifetime, onDemand } = options;
  const uuid = await store.setting("uuid", () => randomUUID());
  const authority = await store.setting("authority", () =>
    pki.createAuthority(`keelson controller ${uuid.slice(0, 8)}`, clock.now()),
  );
  const server = new ApiServer(0, authority.certificate, await newIdentity(authority));
  const controller = new Controller({
    ...{ store, keyring, clock, logger, pki, certificateLifetime, gateway: server, newUuid: randomUUID },
    providers: options.providers ?? createProviders(home, options.artifacts.cache),
    ambientCloud: cloudLoginFor,
    identity: { uuid, version, authority },
    http: { request: (spec) => request(spec), stream },
    artifacts: new Artifacts(options.artifacts),
    charms: new CharmShelf(new Blobs(home.charms)),
    clusterFiles: {
      blobsOf: (cluster) => new Blobs(join(home.clusterDirectory(cluster), "blobs")),
      remove: (cluster) => rm(home.clusterDirectory(cluster), { recursive: true, force: true }),
    },
  });
  const stopping = new AbortController();
  const renewal = setInterval(() => void newIdentity(authority).then((identity) => server.renew(identity)), day);
  try {
    server.port = await store.setting("port", () => choosePort(server));
    const url = await server.open(loopback);
    const login = {
      url,
      ca: authority.certificate,
      user: owner,
      password: controller.logins.ownerPassword,
      pid: process.pid,
    };
    await writeAtomically(home.login, JSON.stringify(login));
    server.serve(controller, {
      uuid,
      url,
      info: () => ({
        ...{ pid: process.pid, url, version, revision: store.revision },
        ...{
          clusters: store.clusters().length,
          agents: controller.agents.connected,
          memoryBytes: process.memoryUsage.rss(),
        },
      }),
      stop(onlyIfIdle) {
        if (onlyIfIdle && (!onDemand || store.clusters().length > 0 || server.users > 1)) return false;
        setImmediate(() => stopping.abort());
        return true;
      },
    });
    const running = controller.run(AbortSignal.any([options.signal, stopping.signal]));
    logger.info({ url, version }, "controller started");
    options.onReady(login);
    await running;
    await writeAtomically(home.login, JSON.stringify({ ...login, pid: 0 })).catch((error: unknown) =>
      logger.warn({}, describeError(error)),
    );
    logger.info({}, "controller stopped");
  } finally {
    clearInterval(renewal);
    await server.shutDown();
  }
}

/** Returns when the controller has stopped. A home has one at a time. */
export async function runDaemon(options: DaemonOptions): Promise<void> {
  const { home } = options;
  await mkdir(home.directory, { recursive: true, mode: 0o700 });
  // A directory that holds other things, such as /tmp, is not Keelson's to close. Its own files are private anyway.
  const isOurs = (name: string): boolean => /^(store\.|controller\.|clusters$|lost\+found$)/.test(name);
  const [{ mode }, names] = await Promise.all([stat(home.directory), readdir(home.directory)]);
  if (!(mode & stickyBit) && names.every(isOurs)) await chmod(home.directory, 0o700);
  const release = tryLock(home.lock);
  if (!release) throw new KeelsonError("refused", `a controller is already running for ${home.directory}`);
  try {
    const keyring = await loadKeyring(home.key, home.database);
    const store = await Store.open(openSqlite(home.database), keyring, clock);
    await serve(options, store, keyring).finally(() => store.close());
  } finally {
    release();
  }
}
