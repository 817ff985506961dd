import type * as z from "zod";
import type { Controller } from "../controller/controller.ts";
import type { Caller } from "../controller/logins.ts";
import type { ViewWatcher } from "../controller/view-watcher.ts";
import type { ControllerInfo, MethodName, Methods, ResultOf } from "../rpc/methods.ts";
import type { Processes } from "./processes.ts";
import type { WatcherRegistry } from "./watcher-registry.ts";

/** The process around the controller. */
export interface Daemon {
  readonly uuid: string;
  readonly url: string;
  /** Where other machines reach it, if they can. */
  readonly publicUrl?: string;
  /** The directory of the dashboard's files. */
  readonly dashboard?: string;
  info(): ControllerInfo;
  /** Returns whether it is going to stop. */
  stop(onlyIfIdle: boolean): boolean;
}

/** What lasts as long as a connection. */
export interface Call {
  readonly controller: Controller;
  readonly daemon: Daemon;
  readonly closed: AbortSignal;
}

export type UserCall = Call &
  Extract<Caller, { kind: "user" }> & {
    readonly processes: Processes;
    readonly watchers: WatcherRegistry;
    /** The cluster's UUID, on a model's path. */
    readonly model?: string;
  };
export type AgentCall = Call & Extract<Caller, { kind: "agent" }> & { readonly watcher: ViewWatcher };

type MethodsFor<A> = { [M in MethodName]: Methods[M]["access"] extends A ? M : never }[MethodName];

/** A handler for every method with that access. The type is what keeps a method from being served to the wrong caller. */
export type Handlers<A, C> = {
  readonly [M in MethodsFor<A>]: (
    params: z.output<Methods[M]["params"]>,
    call: C,
    /** The envelope's, which names a watcher. */
    id: string,
  ) => ResultOf<M> | Promise<ResultOf<M>>;
};

/** Every controller's URL, for clients. */
export function serversOf({ deps }: Controller, { url }: Daemon): readonly string[] {
  const addresses = deps.identity.addresses();
  return addresses.length > 0 ? addresses : [url];
}
