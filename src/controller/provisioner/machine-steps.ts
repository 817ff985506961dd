import { describeError, KeelsonError } from "../../basics/errors.ts";
import { agentArtifacts } from "../../host/paths.ts";
import { electLeaders, eraseMachine } from "../../model/plan/lifecycle.ts";
import { buildOf } from "../../model/state/builds.ts";
import type { Architecture, Blob, Machine } from "../../model/state/entities.ts";
import type { ClusterHandle, Provider } from "../../providers/provider.ts";
import { leftOnHost } from "../../providers/ssh/hosts/ownership.ts";
import { write } from "../supervision/worker.ts";
import { addressInterval, recordAddress } from "./addresses.ts";
import type { ProvisionedCluster } from "./needs.ts";

/** How often the provider is asked about a machine whose agent is not connected. */
const powerInterval = 3000;
/** A host that refuses the login is asked less often, or it might ban this machine. */
const refusalInterval = 30_000;

export const failedAs = (error: unknown, code: string): boolean => error instanceof KeelsonError && error.code === code;

const isOutOfReach = (error: unknown): boolean => failedAs(error, "unavailable") || failedAs(error, "refused");

/** What the cluster's own steps have made ready for its machines. */
export interface Supplies {
  /** Where this cluster's machines reach the controller, once the provider has prepared. */
  readonly gateway?: { readonly url: string };
  /** The architectures whose artifacts have been looked at since the controller started, as its own may have changed. */
  readonly refreshed: ReadonlySet<Architecture>;
}

/** Returns why something had to be left on a user's host. Only a forced removal puts up with that. */
export async function removeTouched(
  machines: readonly Machine[],
  remove: (touched: Machine[]) => Promise<void>,
): Promise<string> {
  // Nothing is put on a host before its architecture is stored.
  const touched = machines.filter(({ host, architecture }) => !host || architecture);
  try {
    await remove(touched);
    return "";
  } catch (error) {
    if (!(error instanceof KeelsonError && touched.every(({ host, forced }) => host && forced))) throw error;
    return error.message;
  }
}

/** The provisioner's steps for one machine. A step that returns a number asks for that many milliseconds of rest. */
export class MachineSteps {
  constructor(
    private readonly cluster: ProvisionedCluster,
    private readonly provider: Provider,
    private readonly handle: ClusterHandle,
    private readonly supplies: Supplies,
  ) {}

  async identify(machine: Machine): Promise<undefined> {
    const architecture = await this.provider.architectureOf(this.handle, machine);
    await write(this.cluster, (draft) => draft.update("machine", machine.name, { architecture }));
  }

  async start(machine: Machine): Promise<number> {
    const { uuid, state, deps, agents, logins } = this.cluster;
    const { gateway } = this.supplies;
    const { name } = machine;
    const blobOf = (id: string): Blob | undefined => buildOf(state.get("artifact", id), machine.architecture);
    const runtime = blobOf(agentArtifacts.runtime);
    const bundle = blobOf(agentArtifacts.bundle);
    if (!runtime || !bundle || !gateway) throw new Error("the agent has not been fetched");
    const credentials = {
      url: gateway.url,
      ca: deps.gateway.ca,
      model: uuid,
      ...logins.ofMachine(uuid, machine),
    };
    const { hostname, ...made } = await this.provider.start(this.handle, machine, {
      credentials,
      runtime,
      bundle,
      blobOf,
    });
    agents.notePower(uuid, name, "running", true);
    await write(this.cluster, (draft) => {
      if (machine.node) return draft.record(name, "powered on");
      draft.record(name, `${machine.host ? `installed on ${machine.host}` : "created"}, at ${made.address}`);
      if (draft.update("machine", name, { node: { name: hostname.toLowerCase(), ...made } })) electLeaders(draft);
    });
    return powerInterval;
  }

  /** Looks after a machine whose agent is not connected. Being out of reach is no fault of the controller's. */
  async tend(machine: Machine): Promise<number> {
    try {
      return await this.tendPower(machine);
    } catch (error) {
      if (!isOutOfReach(error)) throw error;
      this.cluster.agents.noteUnreachable(this.cluster.uuid, machine.name, describeError(error));
      return failedAs(error, "refused") ? refusalInterval : powerInterval;
    }
  }

  /** An agent stays connected when its tunnel runs over another card than the one whose address has changed. */
  async watchAddress(machine: Machine): Promise<number> {
    try {
      await this.followAddress(machine);
    } catch (error) {
      // The machine's agent will drop too, and `tend` reports that.
      if (!isOutOfReach(error)) throw error;
    }
    return machine.fault ? powerInterval : addressInterval(this.cluster.state.machineCount);
  }

  async destroy(machine: Machine): Promise<void> {
    const { name, host } = machine;
    const left = await removeTouched([machine], async ([touched]) => {
      if (touched) await this.provider.destroy(this.handle, touched);
    });
    await write(this.cluster, (draft) => {
      eraseMachine(draft, name);
      if (left) draft.record(name, `${left}. ${leftOnHost}`, "warning");
      else draft.record(name, host ? `left ${host}` : "destroyed");
    });
  }

  /** A machine that is missing is not made again: it would come back with its identity and none of its data. */
  private async tendPower(machine: Machine): Promise<number> {
    const { uuid, state, agents } = this.cluster;
    const mayStart = state.cluster.fault || (machine.architecture && this.supplies.refreshed.has(machine.architecture));
    let power = await this.provider.power(this.handle, machine);
    if (power === "stopped" && !machine.poweredOff && mayStart) return this.start(machine);
    if (power === "running" && machine.poweredOff) {
      await this.provider.stop?.(this.handle, machine);
      power = "stopped";
    }
    if (power === "running") {
      await this.followAddress(machine);
      const { gateway } = this.supplies;
      if (gateway) await this.provider.tunnel?.(this.handle, machine, gateway.url);
    }
    agents.notePower(uuid, machine.name, power);
    return machine.poweredOff || power === "missing" ? refusalInterval : powerInterval;
  }

  private async followAddress(machine: Machine): Promise<void> {
    if (!this.provider.addressChange) return;
    const change = await this.provider.addressChange(this.handle, machine);
    if (change || machine.fault?.permanent)
      await write(this.cluster, (draft) => recordAddress(draft, machine.name, change));
  }
}
