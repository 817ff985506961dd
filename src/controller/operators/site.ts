import { KeelsonError } from "../../basics/errors.ts";
import { byName } from "../../basics/names.ts";
import { provisionerUser } from "../../charms/kubernetes/control-plane/roles.ts";
import { type Access, Kubernetes } from "../../clients/kubernetes/client.ts";
import type { Obstacle } from "../../clients/kubernetes/pods.ts";
import { kindOf, requireEngine } from "../../engines/index.ts";
import { agentArtifacts } from "../../host/paths.ts";
import { claimsToErase, recordClaims } from "../../model/plan/charm-claims.ts";
import { releaseApplication } from "../../model/plan/lifecycle.ts";
import { owner } from "../../model/state/access-list.ts";
import type { ClaimRecord } from "../../model/state/entities.ts";
import type { Draft, State } from "../../model/state/state.ts";
import { namespaceOf, operatedApplications, operatorOf } from "../../model/views/placement.ts";
import type { FacadeNeeds } from "../../operators/needs.ts";
import { type Removal, removeNamespace, removeObjects } from "../../operators/removal.ts";
import type { Site } from "../../operators/worker.ts";
import { generateKey } from "../../pki/keys.ts";
import { providerNamed } from "../../providers/provider.ts";
import { providerTraits } from "../../providers/traits.ts";
import { pause } from "../../system/clock.ts";
import type { Agents } from "../agents/agents.ts";
import { controllerActor, type Dependencies } from "../dependencies.ts";
import { clientAuthorityOf, clientTrustOf } from "../identity/signing.ts";
import { handleOf } from "../machines/cluster-handle.ts";
import type { Statuses } from "../status/statuses.ts";

export type SiteNeeds = FacadeNeeds & {
  readonly deps: Pick<Dependencies, "store" | "providers" | "http">;
  readonly agents: Pick<Agents, "presenceOf" | "noteOperator">;
  readonly statuses: Pick<Statuses, "setActivity">;
};

const day = 86_400_000;
/** How long `down` waits for an existing cluster before it says what for. */
const removalPatience = 60_000;

/** Gives one cluster's operator worker its way to Kubernetes, and stands between it and the store. */
export class OperatorSite implements Site {
  readonly namespace: string;
  private readonly uuid: string;
  private login?: { readonly identity: string; readonly until: number; readonly issuer: string };

  constructor(
    private readonly services: SiteNeeds,
    private readonly state: State,
  ) {
    this.namespace = namespaceOf(state);
    this.uuid = state.cluster.uuid;
  }

  get generation(): string {
    return `${this.uuid}/${this.state.cluster.epoch}`;
  }

  get stamp(): string | undefined {
    const { spec } = this.state.cluster;
    if (kindOf(spec).canOperate?.(this.state) === false) return undefined;
    const [build] = Object.values(this.state.get("artifact", agentArtifacts.bundle)?.builds ?? {});
    return spec.operators?.imageRepository ? "" : (build?.sha256 ?? "");
  }

  /** On Keelson's own clusters the objects go with the machines. */
  async dismantle(signal: AbortSignal): Promise<void> {
    const { spec, forced } = this.state.cluster;
    if (providerTraits(spec.provider.type).hasMachines) return;
    await this.evacuate(signal).catch((error: unknown) => {
      if (!forced || signal.aborted) throw error;
    });
  }

  async api(): Promise<Kubernetes> {
    return new Kubernetes({ request: this.services.deps.http.request, watch: () => undefined }, await this.access());
  }

  async access(): Promise<Access> {
    const {
      services: { deps, statuses, agents },
      state,
    } = this;
    const handle = handleOf(deps, statuses, state, new AbortController().signal);
    const provider = providerNamed(deps.providers, handle.spec.provider.type);
    if (provider.kubernetes) return provider.kubernetes(handle);
    const { application, port } = requireEngine(handle.spec).clientAccess(handle.spec, "");
    const [machine] = state
      .unitsOf(application)
      .filter((unit) => state.get("report", unit.name)?.healthy && agents.presenceOf(this.uuid, unit.machine).connected)
      .map((unit) => state.require("machine", unit.machine))
      .sort((a, b) => byName(a.name, b.name));
    if (!machine?.node) throw new KeelsonError("unavailable", "no API server is healthy");
    const socket = await provider.reach?.(handle, machine, port);
    const server = `https://${socket ? "127.0.0.1" : machine.node.address}:${port}`;
    return { server, socket, ca: clientTrustOf(state), identity: await this.identity() };
  }

  removalOf(application: string): Removal {
    const force = this.state.get("application", application)?.forced === true;
    return { namespace: this.namespace, application, force, claims: claimsToErase(this.state, application) };
  }

  agreedLosses(application: string): readonly string[] {
    return this.state.get("claims", application)?.agreed ?? [];
  }

  recordClaims(application: string, claims: Pick<ClaimRecord, "names" | "lost">): Promise<void> {
    return this.write((draft) => recordClaims(draft, application, claims));
  }

  note(application: string, obstacle: Obstacle | undefined): void {
    const { agents, statuses } = this.services;
    const life = this.state.get("application", application)?.life;
    const activity = life === "dead" && obstacle ? `removing ${application}: ${obstacle.message}` : "";
    statuses.setActivity(this.uuid, operatorOf(application), activity);
    if (life && life !== "dead") agents.noteOperator(this.uuid, operatorOf(application), obstacle);
  }

  release(application: string, kept: readonly string[]): Promise<void> {
    return this.write((draft) => {
      const level = draft.get("application", application)?.keepsClaims ? "info" : "warning";
      for (const claim of kept) draft.record(application, `the claim ${claim} stays, as no plan listed it`, level);
      releaseApplication(draft, application);
    });
  }

  private write(change: (draft: Draft) => void): Promise<void> {
    return this.services.deps.store.transact(this.uuid, controllerActor, change);
  }

  /** The controller's own login to the cluster, which is kept in memory alone. */
  private async identity(): Promise<string> {
    const { pki, clock } = this.services.deps;
    const now = clock.now();
    const authority = clientAuthorityOf(this.state);
    if (this.login?.issuer === authority.certificate && now < this.login.until) return this.login.identity;
    const { spec } = this.state.cluster;
    const key = generateKey();
    const subject = { ...requireEngine(spec).clientAccess(spec, owner).identity, commonName: provisionerUser };
    const certificate = await pki.sign(authority, key.publicKey, subject, now, now + day);
    this.login = { identity: certificate + key.privateKey, until: now + day / 2, issuer: authority.certificate };
    return this.login.identity;
  }

  private async evacuate(signal: AbortSignal): Promise<void> {
    const { clock } = this.services.deps;
    const api = await this.api();
    const deadline = clock.now() + removalPatience;
    const whatIsLeft = async (): Promise<string | undefined> => {
      let left: string | undefined;
      for (const { name } of operatedApplications(this.state)) {
        const { pending } = await removeObjects(api, { ...this.removalOf(name), force: !!this.state.cluster.forced });
        left ??= pending;
      }
      return left ?? removeNamespace(api, this.namespace, this.uuid);
    };
    for (let left = await whatIsLeft(); left; left = await whatIsLeft()) {
      if (signal.aborted || clock.now() > deadline) throw new KeelsonError("unavailable", left);
      await pause(clock, 500, signal);
    }
  }
}
