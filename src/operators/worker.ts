/** Keeps an operator for each Kubernetes application. It knows the model only through the provisioner's facade. */

import { randomBytes, X509Certificate } from "node:crypto";
import type { StatefulSet } from "kubernetes-types/apps/v1.js";
import type { Secret } from "kubernetes-types/core/v1.js";
import { describeError, KeelsonError } from "../basics/errors.ts";
import { applicationLabel, kinds, pullSecretOf } from "../clients/kubernetes/application-objects.ts";
import { type Access, collectionOf, hasStatus, Kubernetes, pathOf } from "../clients/kubernetes/client.ts";
import {
  annotations,
  isReady,
  type Manifest,
  type Namespace,
  type Pod,
  type Stored,
} from "../clients/kubernetes/objects.ts";
import { type Obstacle, obstacleOf } from "../clients/kubernetes/pods.ts";
import { whyNoPods, whyNotReady } from "../clients/kubernetes/reasons.ts";
import type { System } from "../host/system.ts";
import { Watches } from "../host/watches.ts";
import type { ClaimRecord } from "../model/state/entities.ts";
import { operatorOf } from "../model/views/placement.ts";
import { backdating } from "../pki/certificates.ts";
import { policyRefusal } from "../providers/existing/policy-rights.ts";
import type { Results } from "../rpc/provisioner-methods.ts";
import { isPrivate } from "../spec/operator-images.ts";
import { backoff } from "../system/clock.ts";
import { Notifier } from "../system/concurrency.ts";
import { tendClaims } from "./claims.ts";
import type { ProvisionerFacade } from "./facade.ts";
import { configAnnotation, type Identity, identityIn, operatorObjects } from "./objects.ts";
import { policyObjects } from "./policy.ts";
import { type Removal, removeObjects } from "./removal.ts";

/** Where the operators run, and who is told how they fare. */
export interface Site {
  readonly namespace: string;
  /** Passwords and certificates are replaced when the generation changes. */
  readonly generation: string;
  /** Pods are replaced when the stamp changes. There is none while the nodes are not ready for them. */
  readonly stamp: string | undefined;
  access(): Promise<Access>;
  removalOf(application: string): Removal;
  /** The lost claims that a user has agreed to replace with empty ones. */
  agreedLosses(application: string): readonly string[];
  recordClaims(application: string, claims: Pick<ClaimRecord, "names" | "lost">): Promise<void>;
  note(application: string, obstacle: Obstacle | undefined): void;
  /** This is called once nothing of the application is left but the claims that are `kept`. */
  release(application: string, kept: readonly string[]): Promise<void>;
}

export type Network = Pick<System, "clock" | "request" | "stream">;

const driftInterval = 30_000;
const watched = ["statefulSet", "pod", "service", "secret", "account", "role", "roleBinding", "claim"] as const;

function only<T>({ results: [result] }: Results<T>): T {
  if (!result || result.error) throw new KeelsonError("refused", result?.error.message ?? "no result");
  return result;
}

function isFresh({ cert }: Identity, now: number): boolean {
  try {
    const { validFrom, validTo } = new X509Certificate(cert);
    return now < (Date.parse(validFrom) + backdating + 2 * Date.parse(validTo)) / 3;
  } catch {
    return false;
  }
}

export class OperatorWorker {
  readonly notifier = new Notifier();
  private readonly applications = new Set<string>();
  private readonly watches: Watches;

  constructor(
    private readonly facade: ProvisionerFacade,
    private readonly site: Site,
    private readonly network: Network,
  ) {
    this.watches = new Watches(network, () => this.notifier.notify());
  }

  async run(signal: AbortSignal): Promise<void> {
    const lives = this.facade.watchApplications();
    const addresses = this.facade.watchApiHostPorts();
    const follow = async (next: () => Promise<unknown>): Promise<void> => {
      while (await next().catch(() => false)) this.notifier.notify();
    };
    const add = (names: readonly string[]): readonly string[] => {
      for (const name of names) this.applications.add(name);
      return names;
    };
    add(lives.initial);
    void follow(() => lives.next().then(add));
    void follow(() => addresses.next());
    let unfinished = 0;
    while (!signal.aborted) {
      unfinished = (await this.pass(signal)) ? 0 : unfinished + 1;
      const milliseconds = unfinished ? backoff(unfinished, 100, 5000) : driftInterval;
      await this.notifier.wait(signal, { clock: this.network.clock, milliseconds });
    }
    for (const watcher of [lives, addresses]) watcher.stop();
    this.watches.close();
  }

  /** Returns whether the work is finished, so that no other pass is needed soon. */
  private async pass(signal: AbortSignal): Promise<boolean> {
    let connecting: Promise<Kubernetes> | undefined;
    let finished = true;
    for (const name of [...this.applications]) {
      if (signal.aborted) break;
      try {
        const tag = `application-${name}`;
        const [found] = (await this.facade.life([{ tag }])).results;
        if (!found || found.error || !this.facade.applicationCharmInfo(tag).meta.series?.includes("kubernetes")) {
          this.applications.delete(name);
          continue;
        }
        connecting ??= this.connect();
        const api = await connecting;
        const obstacle = found.life === "dead" ? await this.remove(api, name) : await this.keep(api, name);
        this.site.note(name, obstacle);
        finished &&= !obstacle || obstacle.stuck;
      } catch (error) {
        const stuck =
          hasStatus(error, 400, 403, 422) || (error instanceof KeelsonError && error.code !== "unavailable");
        this.site.note(name, { message: describeError(error), stuck });
        finished = false;
      }
    }
    this.watches.sweep();
    return finished;
  }

  private async connect(): Promise<Kubernetes> {
    const api = new Kubernetes(
      { request: this.network.request, watch: (request) => this.watches.ask(request) },
      await this.site.access(),
    );
    for (const kind of watched)
      api.watch(`${collectionOf(kinds[kind], this.site.namespace)}?labelSelector=${applicationLabel}`);
    return api;
  }

  private async remove(api: Kubernetes, name: string): Promise<Obstacle | undefined> {
    const { pending, kept } = await removeObjects(api, this.site.removalOf(name));
    if (pending) return { message: pending, stuck: false };
    await this.site.release(name, kept);
  }

  /** A dying application keeps its operator, which has yet to clean up. */
  private async keep(api: Kubernetes, application: string): Promise<Obstacle | undefined> {
    const { namespace, stamp } = this.site;
    const claims = await tendClaims(api, { namespace, application }, this.site.agreedLosses(application));
    await this.site.recordClaims(application, claims);
    if (stamp === undefined) return { message: "the nodes are building its image", stuck: false };
    const tag = `application-${application}`;
    const info = only(await this.facade.operatorProvisioningInfo([{ tag }]));
    const provider = info["charm-storage"]?.provider ?? "kubernetes";
    if (provider !== "kubernetes")
      throw new KeelsonError("refused", `its storage must be of kubernetes, not ${provider}`);
    await this.claimNamespace(api);
    const identity = await this.identityOf(api, application);
    // The password is set before any pod is made, so that none has a password that opens nothing.
    only(await this.facade.setPasswords([{ tag, password: identity.password }]));
    await this.guard(api, application);
    const { support, set } = operatorObjects({ application, namespace, info, identity, stamp });
    for (const manifest of support) await api.apply(manifest);
    if (!isPrivate(info["image-details"]))
      await api.delete(pathOf({ ...kinds.secret, metadata: { namespace, name: pullSecretOf(application) } }));
    const applied = await this.applySet(api, set);
    const pod = await api.get<Pod>(pathOf({ ...kinds.pod, metadata: { namespace, name: `${set.metadata.name}-0` } }));
    const isCurrent =
      pod &&
      !pod.metadata.deletionTimestamp &&
      pod.metadata.annotations?.[configAnnotation] === applied.spec?.template.metadata?.annotations?.[configAnnotation];
    const obstacle = isCurrent ? obstacleOf(pod, this.network.clock.now()) : undefined;
    if (obstacle || (pod && (!isCurrent || isReady(pod)))) return obstacle;
    const reason = await (pod ? whyNotReady(api, pod) : whyNoPods(api, { ...applied, kind: set.kind }));
    return { message: reason ?? "its pod is starting", stuck: false };
  }

  /** A namespace that is the user's own is used as it is, and never removed. */
  private async claimNamespace(api: Kubernetes): Promise<void> {
    const metadata = { name: this.site.namespace, annotations: { [annotations.cluster]: this.facade.modelUuid } };
    const manifest = { ...kinds.namespace, metadata };
    const held = await api.get<Namespace>(pathOf(manifest));
    if (held?.metadata.deletionTimestamp)
      throw new KeelsonError("unavailable", `the namespace ${metadata.name} is being deleted`);
    if (!held) await api.apply(manifest);
  }

  private async identityOf(api: Kubernetes, application: string): Promise<Identity> {
    const { namespace, generation } = this.site;
    const secret = await api.get<Secret>(
      pathOf({ ...kinds.secret, metadata: { namespace, name: operatorOf(application) } }),
    );
    const stored = identityIn(secret?.data);
    const held = stored?.generation === generation ? stored : undefined;
    if (held && isFresh(held, this.network.clock.now())) return held;
    const certificate = only(await this.facade.issueOperatorCertificate([{ tag: `application-${application}` }]));
    return { ...certificate, generation, password: held?.password ?? randomBytes(24).toString("base64url") };
  }

  /**
   * Without its policy an operator could reach every Secret in the namespace, so none runs. One that runs already is
   * stopped and loses its rights, and its workload carries on.
   */
  private async guard(api: Kubernetes, application: string): Promise<void> {
    const { namespace } = this.site;
    try {
      for (const manifest of policyObjects(namespace, application)) await api.apply(manifest);
    } catch (error) {
      if (!hasStatus(error, 403, 404)) throw error;
      for (const kind of [kinds.roleBinding, kinds.statefulSet])
        await api.delete(pathOf({ ...kind, metadata: { namespace, name: operatorOf(application) } }));
      const { problem, remedy } = policyRefusal(error);
      throw new KeelsonError("refused", problem, remedy);
    }
  }

  /** Claim templates cannot change, so a set that needs another is made anew. Its claims stay. */
  private async applySet(api: Kubernetes, set: Manifest<StatefulSet>): Promise<Stored<StatefulSet>> {
    try {
      return await api.apply(set);
    } catch (error) {
      if (!hasStatus(error, 422) || !error.message.includes("updates to statefulset spec")) throw error;
      await api.delete(pathOf(set));
      return api.apply(set);
    }
  }
}
