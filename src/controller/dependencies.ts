import type { Blobs } from "../artifacts/blobs.ts";
import type { CharmBlobs } from "../artifacts/charm-blobs.ts";
import type { Charmhub } from "../artifacts/charmhub/charmhub.ts";
import type { Progress } from "../artifacts/download.ts";
import type { System } from "../host/system.ts";
import type { Architecture, Authority, Blob } from "../model/state/entities.ts";
import type { Pki } from "../pki/certificates.ts";
import type { Providers } from "../providers/index.ts";
import type { SourceChoice } from "../releases/components.ts";
import type { CloudLogin, ServiceLogin } from "../spec/cloud-login.ts";
import type { Spec } from "../spec/spec.ts";
import type { Keyring } from "../store/keyring.ts";
import type { Store } from "../store/store.ts";
import type { Clock } from "../system/clock.ts";
import type { Logger } from "../system/logger.ts";
import type { IdentityService } from "./tenants/identity-service.ts";

/** The actor of changes that the controller makes by itself. */
export const controllerActor = "controller";

/** The controller's port, as far as the provisioner needs it. */
export interface Gateway {
  readonly ca: string;
  /** Also listens at this address, and returns the URL there. */
  open(address: string): Promise<string>;
  close(address: string): Promise<void>;
}

/** Everything outside the controller. The simulation replaces each with a fake. */
export interface Dependencies {
  readonly store: Store;
  readonly keyring: Keyring;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly pki: Pki;
  readonly providers: Providers;
  readonly gateway: Gateway;
  /** The controller's own identity. */
  readonly identity: {
    readonly uuid: string;
    readonly version: string;
    readonly authority: Authority;
    /** The URLs at which other machines reach the controller and its standbys. */
    addresses(): readonly string[];
  };
  /** The controller reaches the Kubernetes API through this. */
  readonly http: Pick<System, "request" | "stream">;
  readonly artifacts: {
    readonly blobs: Pick<Blobs, "pathOf" | "has">;
    /** This may ask the network, so it is called outside any transaction. */
    source(): Promise<SourceChoice>;
    /** `runtime` is the Node.js that the cluster has, which it keeps where packages are the source. */
    fetch(
      ids: readonly string[],
      architecture: Architecture,
      progress: Progress,
      runtime?: Blob,
    ): Promise<Map<string, Blob>>;
  };
  /** A cluster's own files, which are not for a cache that homes share. */
  readonly clusterFiles: {
    directoryOf(uuid: string): string;
    blobsOf(uuid: string): Blobs;
    remove(uuid: string): Promise<void>;
  };
  /** The controller keeps snapshots of each cluster among those files. The simulation has no disk for them. */
  readonly keepsSnapshots?: boolean;
  readonly charms: CharmBlobs;
  readonly charmhub: Charmhub;
  readonly certificateLifetime: number;
  newUuid(): string;
  /** The Keystone whose users Magnum's API serves, where a superuser has named one. */
  identityService(login: ServiceLogin): IdentityService;
  /** The cloud credentials in the controller's own environment, if this spec needs some. */
  ambientCloud?(spec: Spec): CloudLogin | undefined;
}
