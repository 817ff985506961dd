import type { Level } from "../../model/access/access.ts";
import type { CloudLogin } from "../../spec/cloud-login.ts";
import type { Charms } from "./applications.ts";
import type { Resources } from "./resources.ts";

/** Who asks for a change, and on what terms. */
export interface Request {
  readonly actor: string;
  /** The changes that the user has agreed to, or `true` for any. */
  readonly confirmed: true | readonly string[];
  readonly dryRun: boolean;
  /** The stamp of the plan that the user was shown. */
  readonly expect?: string;
  /** The user's access to a cluster, or with none to the controller. */
  levelOn(cluster?: string): Level | undefined;
  /** The credentials for a cluster on a cloud. Without them, the cluster's own are used, or else the controller's default. */
  readonly cloud?: CloudLogin;
  /** The charms that came with the request, by application. */
  readonly charms?: Charms;
  readonly resources?: Resources;
  /** These were found while the request was prepared, and go with its plan. */
  readonly warnings?: readonly string[];
  /** This aborts when nobody waits for the answer any more. */
  readonly signal?: AbortSignal;
}

/** The `levelOn` of a caller who is already known to be a superuser. */
export const asSuperuser = (): Level => "superuser";
