import type { Agents } from "./agents/agents.ts";
import type { ControllerBackups } from "./backup/schedule/controller-backups.ts";
import type { Dependencies } from "./dependencies.ts";
import type { Clusters } from "./edits/clusters.ts";
import type { Logins } from "./identity/logins.ts";
import type { SingleSignOn } from "./identity/sso/single-sign-on.ts";
import type { Users } from "./identity/users.ts";
import type { Signals } from "./signals.ts";
import type { Statuses } from "./status/statuses.ts";
import type { Tenants } from "./tenants/tenants.ts";

/** What the controller offers to the API. Code in this folder declares the few parts that it needs instead. */
export interface Services {
  readonly deps: Dependencies;
  readonly signals: Signals;
  readonly agents: Agents;
  readonly users: Users;
  readonly logins: Logins;
  readonly sso: SingleSignOn;
  readonly tenants: Tenants;
  readonly statuses: Statuses;
  readonly clusters: Clusters;
  readonly ownBackups: ControllerBackups;
  /** The URL at which each cluster's machines reach the controller, once its provider has prepared. */
  readonly gateways: ReadonlyMap<string, string>;
}
