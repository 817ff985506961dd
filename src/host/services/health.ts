/** Whether a machine's services work, and for how long those that do not have been ailing. */

import type { ServiceSpec } from "../../sdk/host.ts";
import { NotReady, waiting } from "../../sdk/status.ts";
import { isRecent, pause } from "../../system/clock.ts";
import type { System } from "../system.ts";
import type { Supervision } from "./supervision.ts";
import type { Systemd } from "./systemd.ts";

/** How long one pass waits for a service to turn healthy. A pass that waits cannot hear of changes. */
const patience = 5000;
const probeInterval = 50;
const crashLimit = 3;
/** A running service that has been unhealthy this long is broken, and its repair need not wait for a turn. */
const brokenAfter = 30_000;
/** To systemd, a service of the type `exec` runs before it has even read its settings. */
const defaultSettlingTime = ({ health, type = "exec" }: ServiceSpec): number => (!health && type === "exec" ? 2000 : 0);
const settlingInterval = 250;
/** systemd is asked this often about a service that is not healthy. */
const examinationInterval = 1000;
/** How long a good answer stands. A request is cheap, and a question to systemd runs a program. */
const lookLifetime = ({ health }: ServiceSpec): number => (health ? 1000 : 5000);

interface Ailment {
  readonly since: number;
  /** systemd's count of restarts at that time. */
  readonly restarts: number;
  examinedAt?: number;
  evidence?: string[];
}

export interface Failure {
  readonly since: number;
  readonly evidence: readonly string[];
}

/** Whether trouble that began at this time would be put down to new settings. */
type IsOnTrial = (since: number) => boolean;

export class ServiceHealth {
  private readonly ailing = new Map<string, Ailment>();
  /** When each service last passed its check, and the URL of that check. */
  private readonly passed = new Map<string, { readonly at: number; readonly url: string | undefined }>();

  constructor(
    private readonly system: System,
    private readonly systemd: Systemd,
  ) {}

  forget(name: string): void {
    this.ailing.delete(name);
    this.passed.delete(name);
  }

  /** systemd has just started a new service, so there is no need to ask it whether that runs, or how often it has crashed. */
  noteFirstStart({ name, health, type = "exec" }: ServiceSpec): void {
    const now = this.system.clock.now();
    if (health) this.ailing.set(name, { since: now, restarts: 0, examinedAt: now });
    else if (type !== "exec") this.passed.set(name, { at: now, url: undefined });
  }

  /** Says whether a running service has been failing for so long that its repair needs no permit. */
  async isBroken(spec: ServiceSpec, restarts: number): Promise<boolean> {
    if ((await this.complaint(spec)) === undefined) {
      this.forget(spec.name);
      return false;
    }
    return this.system.clock.now() - this.ailmentOf(spec.name, restarts).since >= brokenAfter;
  }

  /**
   * Returns nothing once the service is healthy, and the evidence once it has failed for good. Until then it throws
   * `NotReady`.
   */
  async await(
    spec: ServiceSpec,
    pass: Supervision,
    isOnTrial: IsOnTrial,
    isNew: boolean,
  ): Promise<Failure | undefined> {
    const { name, settlingTime = defaultSettlingTime(spec) } = spec;
    const { clock } = this.system;
    const deadline = clock.now() + patience;
    let healthySince: number | undefined;
    if (pass.trustsRecentLooks && !isNew && this.hasJustPassed(spec)) return;
    this.passed.delete(name);
    const { examinedAt, evidence } = this.ailing.get(name) ?? {};
    const wasJustExamined = pass.trustsRecentLooks && !evidence && isRecent(clock, examinedAt, examinationInterval);
    let nextLook = wasJustExamined ? (examinedAt ?? 0) + examinationInterval : 0;
    for (;;) {
      pass.signal.throwIfAborted();
      const complaint = await this.complaint(spec);
      const now = clock.now();
      if (!complaint) {
        healthySince ??= now;
        const since = this.ailing.get(name)?.since;
        const mustSettle = (isNew || since !== undefined) && isOnTrial(since ?? now);
        if (!mustSettle || now - healthySince >= settlingTime) {
          this.ailing.delete(name);
          return void this.passed.set(name, { at: now, url: spec.health?.url });
        }
        await pause(clock, settlingInterval, pass.signal);
        continue;
      }
      healthySince = undefined;
      if (now >= nextLook) {
        nextLook = now + examinationInterval;
        const failure = await this.examine(spec, complaint, pass, isOnTrial, isNew);
        if (failure) return failure;
      }
      if (now >= deadline) {
        throw new NotReady(waiting(`${name} to become healthy`, { detail: [complaint], retryIn: 100 }));
      }
      await pause(clock, probeInterval, pass.signal);
    }
  }

  private hasJustPassed(spec: ServiceSpec): boolean {
    const { at, url } = this.passed.get(spec.name) ?? {};
    return (
      url === spec.health?.url && !this.ailing.has(spec.name) && isRecent(this.system.clock, at, lookLifetime(spec))
    );
  }

  private ailmentOf(name: string, restarts: number): Ailment {
    const known = this.ailing.get(name);
    // systemd counts from nothing again when someone else restarts the service.
    const ailment = known && known.restarts <= restarts ? known : { since: this.system.clock.now(), restarts };
    this.ailing.set(name, ailment);
    return ailment;
  }

  /** Why the service is not healthy, if it is not. */
  private async complaint({ name, health }: ServiceSpec): Promise<string | undefined> {
    if (!health) return (await this.systemd.state(name)).phase === "running" ? undefined : "it is not running";
    const { status, body } = await this.system.request({ timeout: 3000, ...health });
    if (status === 200) return;
    const failing = body.split("\n").filter((line) => line.startsWith("[-]"));
    return `${health.url}: ${status || "no answer"}, ${(failing.join("; ") || body).slice(0, 300)}`;
  }

  private async lacksSupport({ after = [], requires = [] }: ServiceSpec): Promise<boolean> {
    for (const name of [...after, ...requires]) {
      if (this.ailing.has(name) || (await this.systemd.state(name)).phase === "restarting") return true;
    }
    return false;
  }

  /** Starts a service that was stopped. Gives up on one that keeps crashing, or that is overdue on new settings. */
  private async examine(
    spec: ServiceSpec,
    complaint: string,
    pass: Supervision,
    isOnTrial: IsOnTrial,
    isNew: boolean,
  ): Promise<Failure | undefined> {
    const { name, startTimeout = Number.POSITIVE_INFINITY } = spec;
    const { phase, restarts } = await this.systemd.state(name);
    const ailment = this.ailmentOf(name, restarts);
    const { since } = ailment;
    ailment.examinedAt = this.system.clock.now();
    if (phase === "stopped" && (await this.systemd.control("start", name))) {
      pass.event(`started ${name}, which had been stopped`);
      return;
    }
    // Its settings are not to blame while a service that it needs is down, so its trial begins again.
    if (isOnTrial(since) && (await this.lacksSupport(spec))) {
      this.ailing.set(name, { since: this.system.clock.now(), restarts });
      return;
    }
    const crashes = phase === "stopped" || restarts - ailment.restarts >= crashLimit;
    const isOverdue = isNew && isOnTrial(since) && this.system.clock.now() - since >= startTimeout;
    if (!crashes && !isOverdue) return;
    // The same evidence stands until the service recovers or changes, so that a crash loop is not a write loop.
    ailment.evidence ??= [...(await this.systemd.journal(name, crashes)), ...(crashes ? [] : [complaint])];
    return { since, evidence: ailment.evidence };
  }
}
