import type { Progress } from "../../artifacts/download.ts";
import { messageOf } from "../../basics/errors.ts";
import { agentArtifacts } from "../../host/paths.ts";
import { architecturesOf, buildOf } from "../../model/state/builds.ts";
import type { Architecture, Blob } from "../../model/state/entities.ts";
import type { ClusterHandle, Provider } from "../../providers/provider.ts";
import type { PortRoute } from "../../spec/sharing/ports.ts";
import { handleOf } from "../machines/cluster-handle.ts";
import { OperatorSite } from "../operators/site.ts";
import { operators } from "../operators/worker.ts";
import { write } from "../supervision/worker.ts";
import { removeTouched, type Supplies } from "./machine-steps.ts";
import type { ProvisionedCluster } from "./needs.ts";
import { portRoutesOf } from "./port-routes.ts";

/** The provisioner's steps for a cluster as a whole: its network, its programs, and its removal. */
export class ClusterSteps implements Supplies {
  gateway?: { address: string; url: string };
  readonly refreshed = new Set<Architecture>();

  constructor(
    private readonly cluster: ProvisionedCluster,
    private readonly provider: Provider,
    private readonly handle: ClusterHandle,
  ) {}

  async prepare(): Promise<undefined> {
    const { uuid, deps, gateways, signals } = this.cluster;
    const address = await this.provider.prepare(this.handle);
    this.gateway = { address, url: await deps.gateway.open(address) };
    gateways.set(uuid, this.gateway.url);
    signals.notify(uuid);
  }

  async align(): Promise<undefined> {
    const { spec } = this.cluster.state.cluster;
    await this.provider.align?.(this.handle);
    await this.publish(portRoutesOf(this.cluster.state));
    await write(this.cluster, (draft) => {
      if (draft.cluster.spec === spec) draft.update("cluster", "", { unaligned: undefined });
    });
  }

  /** Until the agent's programs have been fetched there is nothing to serve ports with, and no port has been opened. */
  async publish(routes: readonly PortRoute[]): Promise<void> {
    if (!this.provider.publish) return;
    const { state } = this.cluster;
    const [architecture] = architecturesOf(state);
    const runtime = buildOf(state.get("artifact", agentArtifacts.runtime), architecture);
    const bundle = buildOf(state.get("artifact", agentArtifacts.bundle), architecture);
    if (runtime && bundle) await this.provider.publish(this.handle, routes, { runtime, bundle });
  }

  /** A program with a version keeps the blob that it has. Keelson's own parts follow the controller. */
  async fetch(architecture: Architecture): Promise<undefined> {
    const { artifacts } = this.cluster.deps;
    const ids = this.cluster.state.entries("artifact").flatMap(([id, artifact]) => {
      const blob = buildOf(artifact, architecture);
      return !artifact.application && (!blob || !id.includes("@") || !artifacts.blobs.has(blob)) ? [id] : [];
    });
    const progress: Progress = {
      signal: this.handle.signal,
      report: (activity) => this.handle.report("fetch", activity),
    };
    const runtime = buildOf(this.cluster.state.get("artifact", agentArtifacts.runtime), architecture);
    const hasRuntime = runtime !== undefined && artifacts.blobs.has(runtime);
    const needed = hasRuntime ? ids.filter((id) => id !== agentArtifacts.runtime) : ids;
    const blobs = await artifacts.fetch(needed, architecture, progress);
    // A download that cannot succeed may take a minute to fail, so it is tried once each time the controller starts.
    if (hasRuntime && !this.refreshed.has(architecture))
      blobs.set(agentArtifacts.runtime, await this.renewRuntime(runtime, architecture, progress));
    await write(this.cluster, (draft) => {
      for (const [id, blob] of blobs)
        draft.update("artifact", id, { builds: { ...draft.get("artifact", id)?.builds, [architecture]: blob } });
    });
    this.refreshed.add(architecture);
  }

  /** A cluster goes on with the Node.js that it has if the pinned one cannot be had. */
  private async renewRuntime(current: Blob, architecture: Architecture, progress: Progress): Promise<Blob> {
    const { uuid, deps } = this.cluster;
    try {
      const blobs = await deps.artifacts.fetch([agentArtifacts.runtime], architecture, progress, current);
      return blobs.get(agentArtifacts.runtime) ?? current;
    } catch (error) {
      progress.signal.throwIfAborted();
      deps.logger.warn({ cluster: uuid }, `the machines keep the Node.js that they have: ${messageOf(error)}`);
      return current;
    }
  }

  /** This takes a signal of its own, because the handle's has aborted to break off all that was being made. */
  async dismantle(signal: AbortSignal): Promise<undefined> {
    const { cluster } = this;
    const { uuid, state, deps, statuses, gateways } = cluster;
    const machines = state.all("machine");
    await cluster.endOf(operators.name);
    await new OperatorSite(cluster, state).dismantle(signal);
    gateways.delete(uuid);
    // Existing clusters may share an address with one another, or with a local one.
    if (this.gateway && ![...gateways.values()].includes(this.gateway.url))
      await deps.gateway.close(this.gateway.address);
    await removeTouched(machines, (touched) =>
      this.provider.tearDown(handleOf(deps, statuses, state, signal), touched),
    );
    await deps.clusterFiles.remove(uuid);
    await write(cluster, (draft) => draft.deleteEverything());
  }
}
