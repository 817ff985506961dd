/** Powers a whole cluster off in good order, or freezes and thaws it. After a crash each is simply done again. */
import { describeError } from "../../basics/errors.ts";
import type { StoppingCluster } from "../../engines/engine.ts";
import { requireEngine } from "../../engines/index.ts";
import { agentService } from "../../host/paths.ts";
import { finishStop, finishThaw } from "../../model/plan/pause.ts";
import type { Machine } from "../../model/state/entities.ts";
import type { ClusterHandle, Provider } from "../../providers/provider.ts";
import { allDone } from "../../system/concurrency.ts";
import { succeeded } from "../machines/remote.ts";
import { OperatorSite } from "../operators/site.ts";
import { write } from "../supervision/worker.ts";
import type { ProvisionedCluster } from "./needs.ts";

/** A machine on which a command hangs must not keep the cluster from stopping. */
const commandPatience = 30_000;

export class HaltSteps {
  constructor(
    private readonly cluster: ProvisionedCluster,
    private readonly provider: Provider,
    private readonly handle: ClusterHandle,
  ) {}

  async halt(): Promise<undefined> {
    const { cluster, provider, handle } = this;
    const { uuid, state, deps, agents } = cluster;
    const isFrozen = !!state.cluster.pause?.isFrozen;
    await this.windDown(await this.thawMachines(), isFrozen).catch((error: unknown) =>
      deps.logger.warn({ cluster: uuid }, `the cluster will take longer to start: ${describeError(error)}`),
    );
    await allDone(
      state.all("machine").map(async (machine) => {
        await (isFrozen ? provider.freeze?.(handle, machine, true) : provider.shutDown?.(handle, machine));
        agents.notePower(uuid, machine.name, "stopped");
      }),
    );
    await write(cluster, (draft) => finishStop(draft, isFrozen));
  }

  /** A machine that has gone off meanwhile, as they all do when this machine reboots, is left to boot as usual. */
  async thaw(): Promise<undefined> {
    // Without the reload, systemd does not know of the services that have been enabled since the machine booted.
    const startAll = ["sh", "-ec", "systemctl daemon-reload; systemctl start --no-block multi-user.target"];
    await allDone((await this.thawMachines()).map((machine) => this.runOn(machine, startAll)));
    await write(this.cluster, finishThaw);
  }

  /** Returns the machines that are on. */
  private async thawMachines(): Promise<Machine[]> {
    const { provider, handle } = this;
    const thawed = await allDone(
      handle.machines().map(async (machine) => {
        await provider.freeze?.(handle, machine, false);
        return (await provider.power(handle, machine)) === "running" ? [machine] : [];
      }),
    );
    return thawed.flat();
  }

  private async windDown(running: readonly Machine[], isFrozen: boolean): Promise<void> {
    const { cluster } = this;
    const { spec } = cluster.state.cluster;
    const engine = requireEngine(spec);
    const run: StoppingCluster["run"] = async (command, role) => {
      const machines = running.filter(({ group }) => !role || spec.nodeGroups[group]?.role === role);
      const results = await Promise.allSettled(machines.map((machine) => this.runOn(machine, command)));
      return results.every(({ status }) => status === "fulfilled");
    };
    // An API server is chosen among those whose agents are connected, so this comes before they are stopped.
    await cluster.statuses.awaitAgents(cluster.state);
    const api = engine.windDown && (await new OperatorSite(cluster, cluster.state).api().catch(() => undefined));
    // An agent would start again whatever is stopped, and would report the rest as faults.
    await run(["systemctl", "stop", agentService]);
    await engine.windDown?.({ run, api, isFrozen });
  }

  private async runOn(machine: Machine, command: readonly string[]): Promise<void> {
    const child = await this.provider.spawn(this.handle, machine, command);
    child.on("error", () => undefined);
    child.stdin.on("error", () => undefined).end();
    child.stdout.resume();
    const cancel = this.cluster.deps.clock.after(commandPatience, () => child.kill("SIGTERM"));
    await succeeded(child, `${command[0]} on ${machine.name}`).finally(cancel);
  }
}
