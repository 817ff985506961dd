/** Puts a controller together from real parts, and runs it on an open store. */
import { randomInt, randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import { hostname } from "node:os";
import { join } from "node:path";
import { ApiServer, loopback, type TlsIdentity } from "../api/server.ts";
import { type ArtifactSettings, Artifacts } from "../artifacts/artifacts.ts";
import { Blobs } from "../artifacts/blobs.ts";
import { CharmBlobs } from "../artifacts/charm-blobs.ts";
import { Charmhub } from "../artifacts/charmhub/charmhub.ts";
import { controllerNames } from "../basics/names.ts";
import { Controller } from "../controller/controller.ts";
import { KeystoneIdentity } from "../controller/tenants/identity-service.ts";
import { addonSources } from "../engines/programs.ts";
import { request, stream } from "../host/http.ts";
import type { Authority } from "../model/state/entities.ts";
import { x509Pki as pki } from "../pki/certificates.ts";
import { generateKey } from "../pki/keys.ts";
import { createProviders, type Providers } from "../providers/index.ts";
import { cloudLoginFor } from "../providers/openstack/clouds-file.ts";
import { providerTraits } from "../providers/traits.ts";
import type { Keyring } from "../store/keyring.ts";
import type { Store } from "../store/store.ts";
import { systemClock as clock } from "../system/clock.ts";
import type { ControllerConfig, Home } from "../system/home.ts";
import type { Logger } from "../system/logger.ts";
import { version } from "../system/version.ts";
import { keepCacheClaim } from "./cache-claim.ts";

const day = 86_400_000;

export interface DaemonOptions extends ControllerConfig {
  readonly home: Home;
  readonly artifacts: ArtifactSettings;
  readonly logger: Logger;
  readonly certificateLifetime: number;
  /** The controller was started for a command's sake, so it ends when its last cluster has gone. */
  readonly onDemand: boolean;
  readonly providers?: Providers;
  /** The directory of the dashboard's files. */
  readonly dashboard?: string;
  readonly signal: AbortSignal;
  /** This is called once the controller serves, or stands by. */
  onReady(): void;
}

export interface Term {
  readonly store: Store;
  readonly keyring: Keyring;
  /** Aborts when another controller may have taken over. */
  readonly lost?: AbortSignal;
  /** The URLs at which other machines reach this store's controllers. */
  addresses(): readonly string[];
  onServing(url: string, ca: string): Promise<void>;
}

/** Returns the URL at which other machines reach a controller that has `listen`. */
export function publicUrlOf({ listen }: ControllerConfig): string | undefined {
  return listen && `https://${listen.replace(/^0\.0\.0\.0:/, `${hostname()}:`)}`;
}

export function blobStoreOf({ home, artifacts }: Pick<DaemonOptions, "home" | "artifacts">, name: string): Blobs {
  if (name === "programs") return new Artifacts(artifacts).blobs;
  return new Blobs(name === "charms" ? home.charms : join(home.clusterDirectory(name), "blobs"));
}

/** The TLS identity is held in memory only, and is made afresh at each start and each day. */
async function newIdentity(authority: Authority, publicUrl: string | undefined): Promise<TlsIdentity> {
  const { privateKey, publicKey } = generateKey();
  const names = [...controllerNames, loopback, ...(publicUrl ? [new URL(publicUrl).hostname] : [])];
  const identity = { commonName: "keelson-controller", usages: ["server"], names } as const;
  return {
    key: privateKey,
    cert: await pki.sign(authority, publicKey, identity, clock.now(), clock.now() + 365 * day),
  };
}

/** The port is below the ephemeral range, so that no passing connection can be holding it at the next start. */
async function choosePort(server: ApiServer): Promise<number> {
  for (let tries = 0; ; tries++) {
    server.port = randomInt(17_100, 30_000);
    try {
      await server.open(loopback);
      return server.port;
    } catch (error) {
      if (tries >= 20) throw error;
    }
  }
}

async function listen(server: ApiServer, options: DaemonOptions, { store, lost }: Term): Promise<string> {
  server.port = await store.setting("port", () => choosePort(server));
  const [host = "", port] = options.listen?.split(":") ?? [];
  if (port) await server.open(host, Number(port));
  return server.open(loopback).catch(async (error: unknown) => {
    // The controller before it may be hanging on this very machine. Tunnels lead to any port.
    const isPinned = store
      .clusters()
      .some(({ cluster }) => providerTraits(cluster.spec.provider.type).pinsControllerPort);
    if (!lost || isPinned) throw error;
    await choosePort(server);
    return server.open(loopback);
  });
}

/** Returns when the controller has been told to stop, or has lost its term. */
export async function serve(options: DaemonOptions, term: Term): Promise<void> {
  const { home, logger, certificateLifetime } = options;
  let { onDemand } = options;
  const { store, keyring, addresses, lost = new AbortController().signal } = term;
  const uuid = await store.setting("uuid", () => randomUUID());
  const authority = await store.setting("authority", () =>
    pki.createAuthority(`keelson controller ${uuid.slice(0, 8)}`, clock.now()),
  );
  const publicUrl = publicUrlOf(options);
  const server = new ApiServer(0, authority.certificate, await newIdentity(authority, publicUrl));
  const controller = new Controller({
    store,
    keyring,
    clock,
    logger,
    pki,
    certificateLifetime,
    gateway: server,
    newUuid: randomUUID,
    providers: options.providers ?? createProviders(home, options.artifacts.cache, publicUrl),
    ambientCloud: cloudLoginFor,
    identityService: (login) => new KeystoneIdentity(login),
    identity: { uuid, version, authority, addresses },
    http: { request: (spec) => request(spec), stream },
    artifacts: new Artifacts(options.artifacts, addonSources),
    charms: new CharmBlobs(blobStoreOf(options, "charms")),
    charmhub: new Charmhub(options.artifacts),
    keepsSnapshots: true,
    clusterFiles: {
      directoryOf: (cluster) => home.clusterDirectory(cluster),
      blobsOf: (cluster) => blobStoreOf(options, cluster),
      remove: (cluster) => rm(home.clusterDirectory(cluster), { recursive: true, force: true }),
    },
  });
  const endClaiming = keepCacheClaim(store, home, options.artifacts.cache, logger);
  const stopping = new AbortController();
  const renewal = setInterval(
    () => void newIdentity(authority, publicUrl).then((identity) => server.renew(identity)),
    day,
  );
  lost.addEventListener("abort", () => void server.shutDown());
  try {
    const url = await listen(server, options, term);
    await term.onServing(url, authority.certificate);
    server.serve(controller, {
      uuid,
      url,
      publicUrl,
      dashboard: options.dashboard,
      info: () => ({
        uuid,
        pid: process.pid,
        url,
        version,
        revision: store.revision,
        addresses: addresses(),
        clusters: store.clusters().length,
        agents: controller.agents.connected,
        memoryBytes: process.memoryUsage.rss(),
      }),
      stay() {
        onDemand = false;
      },
      stop(onlyIfIdle) {
        const isShared =
          publicUrl || controller.users.all().length > 1 || controller.sso.settings || controller.tenants.settings;
        if (onlyIfIdle && (!onDemand || isShared || store.clusters().length > 0 || server.users > 1)) return false;
        setImmediate(() => stopping.abort());
        return true;
      },
    });
    const running = controller.run(AbortSignal.any([options.signal, stopping.signal, lost]));
    logger.info({ url, publicUrl, version }, "controller started");
    options.onReady();
    await running;
    logger.info({}, lost.aborted ? "controller is no longer the active one" : "controller stopped");
  } finally {
    clearInterval(renewal);
    endClaiming();
    await server.shutDown();
  }
}
