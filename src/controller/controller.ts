import type { State } from "../model/state/state.ts";
import { Agents } from "./agents/agents.ts";
import { Surveyor } from "./agents/surveyor.ts";
import { ControllerBackups } from "./backup/schedule/controller-backups.ts";
import type { Dependencies } from "./dependencies.ts";
import { sweepUploads } from "./edits/charm-uploads.ts";
import { Clusters } from "./edits/clusters.ts";
import { Logins } from "./identity/logins.ts";
import { SingleSignOn } from "./identity/sso/single-sign-on.ts";
import { Users } from "./identity/users.ts";
import type { Services } from "./services.ts";
import { Signals } from "./signals.ts";
import { Statuses } from "./status/statuses.ts";
import { Supervisor } from "./supervision/supervisor.ts";
import { Tenants } from "./tenants/tenants.ts";
import { workers } from "./workers.ts";

/** Puts together the services that the API calls, and gives each cluster a supervisor for its workers. */
export class Controller implements Services {
  readonly signals = new Signals();
  readonly agents: Agents;
  readonly users: Users;
  readonly logins: Logins;
  readonly sso: SingleSignOn;
  readonly tenants: Tenants;
  readonly statuses: Statuses;
  readonly surveyor: Surveyor;
  readonly clusters: Clusters;
  readonly ownBackups: ControllerBackups;
  readonly gateways = new Map<string, string>();

  constructor(readonly deps: Dependencies) {
    this.agents = new Agents(deps.store, deps.clock, this.signals);
    this.users = new Users(deps);
    this.logins = new Logins(deps, this.users);
    this.sso = new SingleSignOn(deps, this.users);
    this.tenants = new Tenants(deps);
    this.statuses = new Statuses(deps, this.agents, this.signals);
    this.surveyor = new Surveyor(this.agents, this.statuses);
    this.clusters = new Clusters(deps, this.agents, this.surveyor);
    this.ownBackups = new ControllerBackups(deps);
  }

  /** Runs until `signal` aborts and every worker has ended. */
  async run(signal: AbortSignal): Promise<void> {
    const { store } = this.deps;
    const supervised = new Map<
      string,
      { readonly supervisor: Supervisor<Controller>; readonly ended: Promise<unknown> }
    >();
    const supervise = (state: State): void => {
      const { uuid } = state.cluster;
      supervised.get(uuid)?.supervisor.notice();
      if (signal.aborted || supervised.has(uuid)) return;
      const supervisor = new Supervisor<Controller>(this, state);
      const ended = supervisor.run(workers).finally(() => supervised.delete(uuid));
      supervised.set(uuid, { supervisor, ended });
    };
    signal.addEventListener("abort", () => {
      for (const { supervisor } of supervised.values()) supervisor.stop();
    });
    const unsubscribe = store.subscribe((committed) => {
      const state = store.cluster(committed.cluster);
      if (state) supervise(state);
      else supervised.get(committed.cluster)?.supervisor.stop();
      this.agents.onCommit(committed);
      this.signals.notify(committed.cluster);
    });
    for (const state of store.clusters()) supervise(state);
    await Promise.all([
      sweepUploads(this.deps, signal),
      this.sso.run(signal),
      this.tenants.run(signal),
      this.ownBackups.run(signal),
    ]);
    await Promise.all([...supervised.values()].map(({ ended }) => ended));
    unsubscribe();
  }
}
