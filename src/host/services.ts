import type { FileSpec, ServiceSpec } from "../sdk/host.ts";
import { blocked, maintenance, NotReady, type Status, waiting } from "../sdk/status.ts";
import { pause } from "../system/clock.ts";
import { sha256 } from "../system/digest.ts";
import { machinePaths } from "./paths.ts";
import type { System } from "./system.ts";
import { Systemd } from "./systemd.ts";
import { renderUnit } from "./unit-file.ts";

/** How long one pass waits for a service to turn healthy. A pass that waits cannot hear of changes. */
const patience = 5000;
const probeInterval = 50;
const crashLimit = 3;
/** A running service that has been unhealthy this long is broken, and its repair need not wait for a turn. */
const brokenAfter = 30_000;

/** What a pass lets a service do. */
export interface Supervision {
  readonly signal: AbortSignal;
  /** Throws unless the unit holds a permit. */
  permit(purpose: string, broken: boolean): void;
  progress(status: Status): Promise<void>;
  event(message: string): void;
}

/** The digests of the inputs with which a service was last started and last reloaded. */
interface Inputs {
  readonly start: string;
  readonly reload: string;
}

const digestOf = (files: readonly FileSpec[], ...more: string[]): string => sha256(JSON.stringify([files, more]));
export const unitPath = (name: string): string => `${machinePaths.units}/${name}.service`;
const wantsPath = (name: string): string => `${machinePaths.units}/multi-user.target.wants/${name}.service`;
const recordPath = (name: string): string => `${machinePaths.services}/${name}`;

export function differs(system: System, { path, content, mode = 0o644 }: FileSpec): boolean {
  return system.read(path) !== content || system.modeOf(path) !== mode;
}

/** Keeps a machine's services running with the inputs that charms give, and restarts each only when those change. */
export class Services {
  private readonly systemd: Systemd;
  /** For each service that is not healthy: since when, and systemd's count of restarts at that time. */
  private readonly ailing = new Map<string, { since: number; restarts: number; journal?: string[] }>();

  constructor(private readonly system: System) {
    this.systemd = new Systemd(system);
  }

  async ensure(spec: ServiceSpec, pass: Supervision): Promise<void> {
    const { name } = spec;
    const files = [{ path: unitPath(name), content: renderUnit(spec) }, ...(spec.files ?? [])];
    const reloadFiles = spec.reload?.files ?? [];
    const wanted: Inputs = {
      start: digestOf(files, ...(spec.certificates ?? []).map(({ identity, ca }) => identity + ca)),
      reload: digestOf(reloadFiles, spec.reload?.stamp ?? ""),
    };
    const recorded = this.recordOf(name);
    const edited = (list: readonly FileSpec[]): FileSpec[] => list.filter((file) => differs(this.system, file));

    if (recorded?.start !== wanted.start || edited(files).length > 0) {
      if (recorded) await this.makeWay(spec, pass);
      const drifted = recorded?.start === wanted.start ? edited(files) : [];
      await pass.progress(maintenance(`${recorded ? "restarting" : "starting"} ${name}`));
      // Should the agent die before the restart, the files will match and only the record can say that one is owed.
      if (recorded) await this.keep(name, { start: "", reload: "" });
      await this.writeAll(edited([...files, ...reloadFiles]), drifted, pass);
      // A unit that is new needs no reload, which is slow. An older one of the same name, from a package, does.
      if (recorded || (await this.systemd.state(name)).phase !== "stopped") await this.systemd.rereadUnits();
      if (!(await this.systemd.control("restart", name)) && !recorded) {
        await this.systemd.rereadUnits();
        await this.systemd.control("restart", name);
      }
      await this.keep(name, wanted);
      this.ailing.delete(name);
    } else if (recorded.reload !== wanted.reload || edited(reloadFiles).length > 0) {
      await this.keep(name, { ...wanted, reload: "" });
      await this.writeAll(edited(reloadFiles), recorded.reload === wanted.reload ? edited(reloadFiles) : [], pass);
      // One that is not running reads the files when it starts.
      const running = (await this.systemd.state(name)).phase === "running";
      if (running && !(await this.systemd.control("reload", name))) {
        throw new NotReady(
          waiting(`${name} to accept a reload`, { detail: await this.systemd.journal(name), retryIn: 2000 }),
        );
      }
      await this.keep(name, wanted);
    }
    await this.system.link(wantsPath(name), unitPath(name));
    await this.awaitHealth(spec, pass);
  }

  async remove(name: string): Promise<void> {
    if (this.system.read(unitPath(name)) === undefined) return;
    await this.system.remove(wantsPath(name));
    await this.systemd.control("stop", name);
    await this.system.remove(recordPath(name));
    await this.system.remove(unitPath(name));
    await this.systemd.rereadUnits();
    this.ailing.delete(name);
  }

  private recordOf(name: string): Inputs | undefined {
    const text = this.system.read(recordPath(name));
    if (text === undefined) return;
    const [start = "", reload = ""] = text.split("\n");
    return { start, reload };
  }

  private keep(name: string, { start, reload }: Inputs): Promise<void> {
    return this.system.write(recordPath(name), `${start}\n${reload}\n`, 0o600);
  }

  private async writeAll(files: readonly FileSpec[], drifted: readonly FileSpec[], pass: Supervision): Promise<void> {
    for (const { path, content, mode = 0o644 } of files) await this.system.write(path, content, mode);
    for (const { path } of drifted) pass.event(`put back ${path}, which had been changed`);
  }

  /** Disrupting a running service needs a permit. One that is down has nothing to lose. */
  private async makeWay(spec: ServiceSpec, pass: Supervision): Promise<void> {
    const { phase, restarts } = await this.systemd.state(spec.name);
    if (phase !== "running") return;
    const now = this.system.clock.now();
    const sick = (await this.complaint(spec)) !== undefined;
    if (!sick) this.ailing.delete(spec.name);
    else if (!this.ailing.has(spec.name)) this.ailing.set(spec.name, { since: now, restarts });
    const broken = now - (this.ailing.get(spec.name)?.since ?? now) >= brokenAfter;
    pass.permit(`restart ${spec.name}`, broken);
    if (!broken) await spec.beforeRestart?.();
  }

  /** Why the service is not healthy, if it is not. */
  private async complaint({ name, health }: ServiceSpec): Promise<string | undefined> {
    if (!health) return (await this.systemd.state(name)).phase === "running" ? undefined : "it is not running";
    const { status, body } = await this.system.request({ timeout: 3000, ...health });
    if (status === 200) return;
    const failing = body.split("\n").filter((line) => line.startsWith("[-]"));
    return `${health.url}: ${status || "no answer"}, ${(failing.join("; ") || body).slice(0, 300)}`;
  }

  private async awaitHealth(spec: ServiceSpec, pass: Supervision): Promise<void> {
    const { name } = spec;
    const { clock } = this.system;
    const deadline = clock.now() + patience;
    for (let nextLook = 0; ; await pause(clock, probeInterval, pass.signal)) {
      pass.signal.throwIfAborted();
      const complaint = await this.complaint(spec);
      if (!complaint) return void this.ailing.delete(name);
      if (clock.now() >= nextLook) {
        nextLook = clock.now() + 1000;
        await this.examine(name, pass);
      }
      if (clock.now() >= deadline) {
        throw new NotReady(waiting(`${name} to become healthy`, { detail: [complaint], retryIn: 100 }));
      }
    }
  }

  /** Starts a service that was stopped, and gives up on one that keeps crashing. */
  private async examine(name: string, pass: Supervision): Promise<void> {
    const { phase, restarts } = await this.systemd.state(name);
    const ailing = this.ailing.get(name) ?? { since: this.system.clock.now(), restarts };
    this.ailing.set(name, ailing);
    if (phase === "stopped") {
      if (await this.systemd.control("start", name)) return pass.event(`started ${name}, which had been stopped`);
    } else if (restarts - ailing.restarts < crashLimit) return;
    // The same evidence stands until the service recovers or changes, so that a crash loop is not a write loop.
    ailing.journal ??= await this.systemd.journal(name);
    throw new NotReady(blocked(`${name} keeps failing`, { detail: ailing.journal, retryIn: 3000 }));
  }
}
