import { KeelsonError } from "../../basics/errors.ts";
import { quote, suggestion } from "../../basics/suggest.ts";
import { checkWithEngine, kindOf } from "../../engines/index.ts";
import { demand, type Need, reaches } from "../../model/access/access.ts";
import { type Change, createCluster, type Plan } from "../../model/plan/plan.ts";
import type { Authority } from "../../model/state/entities.ts";
import type { Draft, State } from "../../model/state/state.ts";
import { refuseUnfit } from "../../providers/preflight.ts";
import { type Proposal, providerNamed } from "../../providers/provider.ts";
import type { Components, SourceChoice } from "../../releases/components.ts";
import type { CloudLogin } from "../../spec/cloud-login.ts";
import { parseSpec } from "../../spec/cluster-file.ts";
import type { Spec } from "../../spec/spec.ts";
import { KeyedMutex } from "../../system/concurrency.ts";
import type { Agents } from "../agents/agents.ts";
import type { Surveyor } from "../agents/surveyor.ts";
import type { Dependencies } from "../dependencies.ts";
import { adoptCharms } from "./applications.ts";
import { withStoreSupplies } from "./charmhub-supplies.ts";
import { defaultCloudSetting, fallbackCloud, isOnCloud, keepCloud } from "./cloud-credentials.ts";
import { applySpec, clearFaults } from "./edits.ts";
import { replacementsIn } from "./removals.ts";
import type { Request } from "./request.ts";
import { adoptResources } from "./resources.ts";
import { type Edit, permitted, runEdit } from "./run-edit.ts";
import { applySpecAndVersions, sourceFor } from "./versions.ts";

/** What a cluster starts with, besides its spec. */
export interface Inheritance {
  readonly uuid: string;
  readonly authorities?: Readonly<Record<string, Authority>>;
  /** Without this, the cluster gets the components that any new one would. */
  components?(choice: SourceChoice): Components | undefined;
  seed(draft: Draft): void;
}

/** Finds clusters by name, and runs changes to them. */
export class Clusters {
  /** Names are unique, and that is checked outside any one cluster's transaction. */
  private readonly naming = new KeyedMutex();

  constructor(
    private readonly deps: Dependencies,
    private readonly agents: Pick<Agents, "presenceOf" | "recheck">,
    private readonly surveyor: Pick<Surveyor, "survey">,
  ) {}

  find(name: string): State | undefined {
    return this.deps.store.clusters().find(({ cluster }) => cluster.name === name);
  }

  require(name: string): State {
    const state = this.find(name);
    if (state) return state;
    throw new KeelsonError(
      "not-found",
      `cluster ${quote(name)} not found`,
      suggestion(
        name,
        this.deps.store.clusters().map(({ cluster }) => cluster.name),
      ),
    );
  }

  /** Runs an edit of any API's. On a cloud, it is refused if the machines that it adds do not fit there. */
  async change(uuid: string, request: Request, edit: Edit): Promise<Plan> {
    const state = this.deps.store.cluster(uuid);
    if (state && !request.dryRun && isOnCloud(state.cluster.spec)) await this.checkCloudHasRoom(state, request, edit);
    return this.run(uuid, request, edit);
  }

  /** Makes the cluster that a file describes, or brings it in line. */
  apply(input: unknown, request: Request): Promise<Plan> {
    const name = String(Object(input).name);
    return this.named(name, request, async () => {
      const existing = this.find(name);
      const need: Need = existing
        ? { level: "write", what: "Changing this cluster" }
        : { level: "superuser", what: "Making a cluster" };
      demand(request.levelOn(existing?.cluster.uuid), need);
      const spec = parseSpec(input, checkWithEngine);
      // A colleague's own credentials, which every `up` brings, do not displace the cluster's.
      if (!reaches(request.levelOn(), "superuser")) request = { ...request, cloud: undefined };
      request = await withStoreSupplies(this.deps, { spec, state: existing }, request);
      if (!existing) return this.create(spec, request);
      const { uuid } = existing.cluster;
      const choice = await sourceFor(this.deps.artifacts, spec);
      const edit = (draft: Draft): Change[] => {
        clearFaults(draft);
        return [
          ...adoptCharms(draft, spec, request.charms),
          ...adoptResources(draft, spec, request.resources),
          ...applySpecAndVersions(draft, spec, "file", choice),
        ];
      };
      // A change that is refused anyway is not worth checking the machines for.
      permitted(this.deps.store.dryRun(uuid), request, edit);
      const components = existing.cluster.components?.running;
      const standing = this.standingOf(existing);
      const recordWarnings = await this.preflight({ ...request, spec, components, standing });
      return this.run(uuid, request, (draft) => {
        recordWarnings(draft);
        keepCloud(draft, request.cloud);
        return edit(draft);
      });
    });
  }

  /** Replaces the cloud credentials, even of a cluster that is being removed, which may be waiting for just this. */
  async setCloud(state: State, cloud: CloudLogin, actor: string): Promise<void> {
    const { uuid, name, spec } = state.cluster;
    if (!isOnCloud(spec)) throw new KeelsonError("refused", `${name} is not on a cloud`);
    await this.preflight({ spec, cloud, standing: this.standingOf(state) });
    await this.deps.store.transact(uuid, actor, (draft) => {
      clearFaults(draft);
      keepCloud(draft, cloud);
    });
  }

  setDefaultCloud(cloud: CloudLogin): Promise<void> {
    return this.deps.store.putSetting(defaultCloudSetting, cloud);
  }

  private run(uuid: string, request: Request, edit: Edit): Promise<Plan> {
    return runEdit({ store: this.deps.store, agents: this.agents, surveyor: this.surveyor }, uuid, request, edit);
  }

  private async checkCloudHasRoom(state: State, request: Request, edit: Edit): Promise<void> {
    const draft = this.deps.store.dryRun(state.cluster.uuid);
    const changes = permitted(draft, request, edit);
    if (!changes.some(({ kind, action }) => kind === "machine" && action === "add")) return;
    const { spec } = draft.cluster;
    await this.preflight({ spec, standing: this.standingOf(state), replacements: replacementsIn(draft) });
  }

  /** A slow host holds up only the changes to its own cluster, and no dry run. */
  private named(name: string, { dryRun }: Request, task: () => Promise<Plan>): Promise<Plan> {
    return dryRun ? task() : this.naming.run(name, task);
  }

  private standingOf(state: State): Proposal["standing"] {
    const { uuid, spec } = state.cluster;
    const machines = state
      .all("machine")
      .map((machine) => ({ ...machine, connected: this.agents.presenceOf(uuid, machine.name).connected }));
    return { spec, machines, recall: (key) => state.get("memo", key)?.value };
  }

  private async preflight(proposal: Proposal): Promise<(draft: Draft) => void> {
    const findings = await providerNamed(this.deps.providers, proposal.spec.provider.type).check(proposal);
    // A plan can be shown on a machine that could not carry it out.
    refuseUnfit(findings.filter(({ result }) => !proposal.dryRun || result === "invalid"));
    return (draft) => {
      for (const { result, message, hint } of findings)
        if (result === "warning") draft.record(proposal.spec.name, `${message}. ${hint}`, "warning");
    };
  }

  refuseTaken(name: string): void {
    if (this.find(name))
      throw new KeelsonError(
        "refused",
        `a cluster named ${name} already exists`,
        `Remove it first: keelson down ${name}`,
      );
  }

  /** Makes a cluster that must not exist yet. */
  found(spec: Spec, request: Request, inheritance: Inheritance): Promise<Plan> {
    return this.named(spec.name, request, () => {
      this.refuseTaken(spec.name);
      return this.create(spec, request, inheritance);
    });
  }

  /** A plan can be shown with no credentials. */
  private fallbackCloud(spec: Spec, { dryRun }: Request): Promise<CloudLogin | undefined> {
    return fallbackCloud(this.deps, spec).catch((error: unknown) => {
      if (dryRun && error instanceof KeelsonError) return undefined;
      throw error;
    });
  }

  private async create(wanted: Spec, request: Request, inheritance?: Inheritance): Promise<Plan> {
    const { pki, clock, newUuid } = this.deps;
    const kind = kindOf(wanted);
    const choice = await sourceFor(this.deps.artifacts, wanted);
    const core = choice && (inheritance?.components?.(choice) ?? kind.versioning?.forNew(wanted.version, choice));
    const running = core && kind.versioning?.withAddons(wanted, core, choice);
    const warning = running && kind.versioning?.warningForNew(wanted.version, running, choice, clock.now());
    const cloud = request.cloud ?? (await this.fallbackCloud(wanted, request));
    const recordWarnings = await this.preflight({ spec: wanted, components: running, dryRun: request.dryRun, cloud });
    const spec = { ...wanted, version: running?.kubernetes };
    const uuid = inheritance?.uuid ?? newUuid();
    const authorities = new Map<string, Authority>();
    for (const name of request.dryRun ? [] : kind.authorities) {
      authorities.set(
        name,
        inheritance?.authorities?.[name] ??
          (await pki.createAuthority(`keelson ${name} ${uuid.slice(0, 8)}`, clock.now())),
      );
    }
    return this.run(uuid, request, (draft) => {
      const changes = [
        createCluster(draft, uuid, spec, running),
        ...adoptCharms(draft, spec, request.charms),
        ...adoptResources(draft, spec, request.resources),
        ...applySpec(draft, spec, "file"),
      ];
      for (const [name, authority] of authorities) draft.put("authority", name, authority);
      recordWarnings(draft);
      if (warning) draft.record(spec.name, warning, "warning");
      keepCloud(draft, cloud);
      inheritance?.seed(draft);
      return changes;
    });
  }
}
