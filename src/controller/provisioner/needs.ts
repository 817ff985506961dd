import type { Agents } from "../agents/agents.ts";
import type { Dependencies } from "../dependencies.ts";
import type { Logins } from "../identity/logins.ts";
import type { SiteNeeds } from "../operators/site.ts";
import type { Signals } from "../signals.ts";
import type { Statuses } from "../status/statuses.ts";
import type { SupervisedCluster } from "../supervision/worker.ts";

/** The provisioner also needs what an operator site does, because it removes the operators of a cluster that goes. */
export type ProvisionerNeeds = SiteNeeds & {
  readonly deps: Pick<Dependencies, "store" | "logger" | "providers" | "gateway" | "artifacts" | "clusterFiles">;
  readonly agents: Pick<Agents, "presenceOf" | "notePower" | "noteUnreachable">;
  readonly logins: Pick<Logins, "ofMachine">;
  readonly statuses: Pick<Statuses, "setActivity" | "awaitAgents">;
  readonly signals: Pick<Signals, "notify">;
  readonly gateways: Map<string, string>;
};

export type ProvisionedCluster = SupervisedCluster & ProvisionerNeeds;
