/** What the provisioner's facade needs from the controller, which is a layer above and supplies it. */
import type { Authority } from "../model/state/entities.ts";
import type { Pki } from "../pki/certificates.ts";
import type { Store } from "../store/store.ts";
import type { Clock } from "../system/clock.ts";

/** Tells which keys of a map have changed since it last told. */
export interface KeyWatcher {
  readonly initial: string[];
  next(): Promise<string[]>;
  stop(): void;
}

export interface FacadeNeeds {
  readonly deps: {
    readonly store: Pick<Store, "transact">;
    readonly pki: Pick<Pki, "sign">;
    readonly clock: Clock;
    readonly certificateLifetime: number;
    /** The controller's own identity, and the URLs at which other machines reach it. */
    readonly identity: {
      readonly uuid: string;
      readonly version: string;
      readonly authority: Authority;
      addresses(): readonly string[];
    };
  };
  readonly signals: { watch(cluster: string, look: () => ReadonlyMap<string, string>): KeyWatcher };
  /** The URL at which each cluster's machines reach the controller, by the cluster's UUID. */
  readonly gateways: ReadonlyMap<string, string>;
}
