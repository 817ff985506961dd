import { KeelsonError } from "../../basics/errors.ts";
import { quote, suggestion } from "../../basics/suggest.ts";
import { checkWithEngine, engineOf } from "../../engines/index.ts";
import { accessNeeded, demand, type Level, layoutOf, type Need, reaches } from "../../model/access/access.ts";
import { eventOf, keepFormerSecrets } from "../../model/plan/change-events.ts";
import { isLoss, needsSurvey, review } from "../../model/plan/confirmations.ts";
import { type Change, confirmationsOf, createCluster, type Plan } from "../../model/plan/plan.ts";
import { ailingIn, type Surveys } from "../../model/plan/situation.ts";
import type { Authority } from "../../model/state/entities.ts";
import type { Draft, State } from "../../model/state/state.ts";
import { refuseUnfit } from "../../providers/preflight.ts";
import type { Proposal } from "../../providers/provider.ts";
import { type CloudLogin, cloudLoginMemo } from "../../spec/cloud-login.ts";
import { parseSpec } from "../../spec/cluster-file.ts";
import type { Spec } from "../../spec/spec.ts";
import { KeyedMutex } from "../../system/concurrency.ts";
import { sha256 } from "../../system/digest.ts";
import type { Agents } from "../agents/agents.ts";
import type { Surveyor } from "../agents/surveyor.ts";
import type { Dependencies } from "../dependencies.ts";
import { adoptCharms, type Charms } from "./applications.ts";
import { applySpec, clearFaults } from "./edits.ts";

export interface Request {
  readonly actor: string;
  /** The changes that the user has agreed to, or `true` for any. */
  readonly confirmed: true | readonly string[];
  readonly dryRun: boolean;
  /** The stamp of the plan that the user was shown. */
  readonly expect?: string;
  /** The user's access to a cluster, or with none to the controller. Without it anything is allowed. */
  levelOn?(cluster?: string): Level | undefined;
  /** For a cluster on a cloud. Without it, the cluster's own are used, or else the controller's default. */
  readonly cloud?: CloudLogin;
  /** By application. */
  readonly charms?: Charms;
}

const defaultCloud = "default-cloud";

function keepCloud(draft: Draft, cloud: CloudLogin | undefined): void {
  if (!cloud || draft.cluster.spec.provider.type !== "openstack") return;
  const isReplaced = draft.get("memo", cloudLoginMemo) !== undefined;
  if (draft.put("memo", cloudLoginMemo, { value: JSON.stringify(cloud) }) && isReplaced)
    draft.record(draft.cluster.name, "its cloud credentials were replaced");
}

/** Runs an edit, and throws if it asks more than the user has. */
function permitted(draft: Draft, { levelOn }: Request, edit: (draft: Draft) => Change[]): Change[] {
  const before = draft.exists ? layoutOf(draft) : undefined;
  const changes = edit(draft);
  if (levelOn && before) demand(levelOn(draft.cluster.uuid), accessNeeded(before, layoutOf(draft), changes));
  return changes;
}

/** Ends a first try at a plan that cannot be finished without asking the machines. */
class SurveyNeeded extends Error {}

/** Throws unless this is the plan that the user was shown, and all that it destroys was confirmed. */
function agreed(name: string, changes: readonly Change[], { confirmed, dryRun, expect }: Request): Plan {
  // Pods come and go by themselves, so they are no part of the stamp. Each that is lost must still be confirmed.
  const stamp = sha256(JSON.stringify(changes.filter((change) => !isLoss(change)))).slice(0, 16);
  // One that has become empty was carried out by someone else, to the same end.
  if (expect && expect !== stamp && changes.length > 0)
    throw new KeelsonError(
      "refused",
      `${name} has changed since this plan was made, so nothing was done`,
      "Look at the plan again.",
    );
  const given = new Set(confirmed === true ? [] : confirmed);
  const unconfirmed = dryRun || confirmed === true ? [] : confirmationsOf(changes).filter((each) => !given.has(each));
  if (unconfirmed.length > 0) {
    throw new KeelsonError(
      "needs-confirmation",
      `this was not confirmed: ${unconfirmed.join("; ")}`,
      "Look at the plan again.",
    );
  }
  return { cluster: name, changes, stamp };
}

/** Every volume is recorded. A large cluster's pods would push all else out of the events. */
function recordChanges(draft: Draft, changes: readonly Change[]): void {
  const { name } = draft.cluster;
  const unrecorded = new Set(changes.filter(({ kind }) => kind === "pod").slice(50));
  for (const change of changes) if (!unrecorded.has(change)) draft.record(name, eventOf(change));
  if (unrecorded.size > 0) draft.record(name, `remove ${unrecorded.size} more pods`);
  keepFormerSecrets(draft);
}

/** What a cluster starts with, besides its spec. */
export interface Inheritance {
  readonly uuid: string;
  readonly authorities?: Readonly<Record<string, Authority>>;
  seed(draft: Draft): void;
}

/** Finds clusters by name, and runs changes to them. */
export class Clusters {
  /** Names are unique, and that is checked outside any one cluster's transaction. */
  private readonly naming = new KeyedMutex();

  constructor(
    private readonly deps: Dependencies,
    private readonly agents: Agents,
    private readonly surveyor: Surveyor,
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

  /** Commits an edit, unless it would destroy something that the user has not seen listed. */
  async change(uuid: string, request: Request, edit: (draft: Draft) => Change[]): Promise<Plan> {
    const { store } = this.deps;
    const attempt = async (surveys?: Surveys): Promise<Plan> => {
      const run = (draft: Draft): Plan => {
        if (surveys && draft.exists) draft.ailing = ailingIn(draft, surveys);
        const edits = permitted(draft, request, edit);
        if (!surveys && needsSurvey(edits)) throw new SurveyNeeded();
        const changes = surveys ? [...edits, ...review(draft, edits, surveys)] : edits;
        const plan = agreed(draft.cluster.name, changes, request);
        recordChanges(draft, changes);
        return plan;
      };
      return request.dryRun ? run(store.dryRun(uuid)) : store.transact(uuid, request.actor, run);
    };
    const plan = await attempt().catch(async (error: unknown) => {
      if (!(error instanceof SurveyNeeded)) throw error;
      const state = store.cluster(uuid);
      return attempt(state ? await this.surveyor.survey(state) : new Map());
    });
    if (request.dryRun) return plan;
    // New machines have yet to report anyway, and the others learn of them through their views.
    const adds = plan.changes.filter(({ kind, action }) => kind === "machine" && action === "add");
    const counts = plan.changes.filter(({ kind, name }) => kind === "setting" && /\.(count|hosts)$/.test(name));
    if (adds.length === 0 || adds.length + counts.length < plan.changes.length) this.agents.recheck(uuid);
    return plan;
  }

  /** Makes the cluster that a file describes, or brings it in line. */
  apply(input: unknown, request: Request): Promise<Plan> {
    const name = String(Object(input).name);
    return this.named(name, request, async () => {
      const existing = this.find(name);
      const need: Need = existing
        ? { level: "write", what: "Changing this cluster" }
        : { level: "superuser", what: "Making a cluster" };
      if (request.levelOn) demand(request.levelOn(existing?.cluster.uuid), need);
      const spec = parseSpec(input, checkWithEngine);
      // A colleague's own credentials, which every `up` brings, do not displace the cluster's.
      if (request.levelOn && !reaches(request.levelOn(), "superuser")) request = { ...request, cloud: undefined };
      if (!existing) return this.create(spec, request);
      const { uuid } = existing.cluster;
      const edit = (draft: Draft): Change[] => {
        clearFaults(draft);
        return [...adoptCharms(draft, spec, request.charms), ...applySpec(draft, spec, "file")];
      };
      // A change that is refused anyway is not worth checking the machines for.
      permitted(this.deps.store.dryRun(uuid), request, edit);
      const recordWarnings = await this.preflight({ ...request, spec, standing: this.standingOf(existing) });
      return this.change(uuid, request, (draft) => {
        recordWarnings(draft);
        keepCloud(draft, request.cloud);
        return edit(draft);
      });
    });
  }

  /** It works on a cluster that is being removed too, which may be waiting for just this. */
  async setCloud(state: State, cloud: CloudLogin, actor: string): Promise<void> {
    const { uuid, name, spec } = state.cluster;
    if (spec.provider.type !== "openstack") throw new KeelsonError("refused", `${name} is not on a cloud`);
    await this.preflight({ spec, cloud, standing: this.standingOf(state) });
    await this.deps.store.transact(uuid, actor, (draft) => {
      clearFaults(draft);
      keepCloud(draft, cloud);
    });
  }

  setDefaultCloud(cloud: CloudLogin): Promise<void> {
    return this.deps.store.putSetting(defaultCloud, cloud);
  }

  /** A cloud that the spec names is never taken to mean the default. */
  private async fallbackCloud(spec: Spec): Promise<CloudLogin | undefined> {
    if (spec.provider.type !== "openstack") return;
    const stored = spec.provider.cloud ? undefined : (await this.deps.store.settings<CloudLogin>(defaultCloud)).get("");
    return stored ?? this.deps.ambientCloud?.(spec);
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
    const findings = await this.deps.providers[proposal.spec.provider.type].check(proposal);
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

  private async create(wanted: Spec, request: Request, inheritance?: Inheritance): Promise<Plan> {
    const { pki, clock, newUuid } = this.deps;
    const engine = engineOf(wanted);
    const cloud = request.dryRun ? undefined : (request.cloud ?? (await this.fallbackCloud(wanted)));
    const recordWarnings = await this.preflight({ spec: wanted, dryRun: request.dryRun, cloud });
    const spec = { ...wanted, version: engine.resolveVersion(wanted.version) };
    const uuid = inheritance?.uuid ?? newUuid();
    const authorities = new Map<string, Authority>();
    for (const name of request.dryRun ? [] : engine.authorities) {
      authorities.set(
        name,
        inheritance?.authorities?.[name] ??
          (await pki.createAuthority(`keelson ${name} ${uuid.slice(0, 8)}`, clock.now())),
      );
    }
    return this.change(uuid, request, (draft) => {
      const changes = [
        createCluster(draft, uuid, spec),
        ...adoptCharms(draft, spec, request.charms),
        ...applySpec(draft, spec, "file"),
      ];
      for (const [name, authority] of authorities) draft.put("authority", name, authority);
      recordWarnings(draft);
      keepCloud(draft, cloud);
      inheritance?.seed(draft);
      return changes;
    });
  }
}
