import type { FileSpec, ServiceSpec } from "../../sdk/host.ts";
import { blocked, maintenance, NotReady, waiting } from "../../sdk/status.ts";
import { allDone } from "../../system/concurrency.ts";
import { machinePaths } from "../paths.ts";
import type { System } from "../system.ts";
import { Digests } from "./digests.ts";
import { Fallback, trialPath } from "./fallback.ts";
import { ServiceHealth } from "./health.ts";
import type { Supervision } from "./supervision.ts";
import { Systemd } from "./systemd.ts";
import { renderUnit } from "./unit-file.ts";

/** The digests of the inputs with which a service was last started and last reloaded. */
interface Inputs {
  readonly start: string;
  readonly reload: string;
}

export const unitPath = (name: string): string => `${machinePaths.units}/${name}.service`;
const wantsPath = (name: string): string => `${machinePaths.units}/multi-user.target.wants/${name}.service`;
const recordPath = (name: string): string => `${machinePaths.services}/${name}`;

export function differs(system: System, { path, content, mode = 0o644 }: FileSpec): boolean {
  return system.read(path) !== content || system.modeOf(path) !== mode;
}

/** Only root may read a unit. That is no part of a service's inputs, so putting it right restarts nothing. */
const unitMode = 0o600;

function wentBack(name: string, complaint: readonly string[]): NotReady {
  const hint = `Correct the setting, or undo it. To try it again as it is, delete ${trialPath(name)} on the machine.`;
  const message = `${name} did not come up with its new settings, and is back on the last that worked`;
  return new NotReady(blocked(message, { detail: complaint, hint }));
}

/** Keeps a machine's services running with the inputs that charms give, and restarts each only when those change. */
export class Services {
  private readonly systemd: Systemd;
  private readonly health: ServiceHealth;
  private readonly digests = new Digests();

  /** `onFailing` is told the command of a service that has begun to crash over and over. */
  constructor(
    private readonly system: System,
    private readonly onFailing?: (command: readonly string[], since: number) => void,
  ) {
    this.systemd = new Systemd(system);
    this.health = new ServiceHealth(system, this.systemd);
  }

  async ensure(spec: ServiceSpec, pass: Supervision): Promise<void> {
    const { name } = spec;
    const unit = { path: unitPath(name), content: renderUnit(spec) };
    const fallback = new Fallback(this.system, spec, [unit, ...(spec.files ?? [])]);
    // This loop runs three times at most: on the new settings, on the previous ones, and on the new ones for good.
    for (let hasFailed = false; ; hasFailed = true) {
      await this.apply(spec, fallback, pass, hasFailed);
      const failure = await this.health.await(spec, pass, (since) => fallback.judges(since), fallback.isUnproven);
      if (!failure) break;
      if (!fallback.judges(failure.since)) {
        this.onFailing?.(spec.command, failure.since);
        throw new NotReady(blocked(`${name} keeps failing`, { detail: failure.evidence, retryIn: 3000 }));
      }
      if (fallback.complaint) {
        await fallback.acquit();
        pass.event(`${name} fails on its previous settings too, so it is given the new ones again`);
      } else {
        await fallback.goBack(failure.evidence);
        pass.event(`put ${name} back on its previous settings`);
      }
    }
    await fallback.cameUp();
    if (fallback.complaint) throw wentBack(name, fallback.complaint);
  }

  async restart(name: string): Promise<void> {
    await this.systemd.control("restart", name);
    this.health.forget(name);
  }

  async remove(name: string): Promise<void> {
    if (this.system.read(unitPath(name)) === undefined) return;
    await this.system.remove(wantsPath(name));
    await this.systemd.control("stop", name);
    await this.system.remove(trialPath(name));
    await this.system.remove(recordPath(name));
    await this.system.remove(unitPath(name));
    await this.systemd.rereadUnits();
    this.health.forget(name);
  }

  /**
   * Restarts or reloads the service, if its inputs call for that. A service that `hasFailed` has nothing to lose by a
   * restart.
   */
  private async apply(spec: ServiceSpec, fallback: Fallback, pass: Supervision, hasFailed: boolean): Promise<void> {
    const { name } = spec;
    const { files } = fallback;
    const reloadFiles = spec.reload?.files ?? [];
    const wanted: Inputs = {
      start: this.digests.of(
        `start ${name}`,
        files,
        (spec.certificates ?? []).map(({ identity, ca }) => identity + ca),
      ),
      reload: this.digests.of(`reload ${name}`, reloadFiles, [spec.reload?.stamp ?? ""]),
    };
    const recorded = this.recordOf(name);
    const withMode = (file: FileSpec): FileSpec =>
      file.path === unitPath(name) ? { path: file.path, content: file.content, mode: unitMode } : file;
    const asAmended = (file: FileSpec): FileSpec => spec.amended?.find(({ path }) => path === file.path) ?? file;
    const edited = (list: readonly FileSpec[]): FileSpec[] =>
      list
        .map(asAmended)
        .map(withMode)
        .filter((file) => differs(this.system, file));
    await this.closeUnit(name);

    if (!recorded) {
      // A first start disturbs nothing, so it need not wait until the controller has heard of it.
      const starting = this.startFirst(spec, edited([...files, ...reloadFiles]), wanted);
      await allDone([pass.progress(maintenance(`starting ${name}`)), starting]);
    } else if (recorded.start !== wanted.start || edited(files).length > 0) {
      const state = await this.systemd.state(name);
      // A service that is down needs no permit, as a restart interrupts nothing.
      if (state.phase === "running" && !hasFailed) await this.makeWay(spec, state.restarts, pass);
      const drifted = recorded.start === wanted.start ? edited(files) : [];
      await pass.progress(maintenance(`restarting ${name}`));
      if (drifted.length === 0) await fallback.begin(state.phase === "restarting");
      // Should the agent die before the restart, the files will match and only the record can say that one is owed.
      await this.keep(name, { start: "", reload: "" });
      await this.writeAll(edited([...files, ...reloadFiles]), drifted, pass);
      await this.systemd.rereadUnits();
      await this.systemd.control("restart", name);
      await this.keep(name, wanted);
      this.health.forget(name);
    } else if (recorded.reload !== wanted.reload || edited(reloadFiles).length > 0) {
      await this.keep(name, { ...wanted, reload: "" });
      await this.writeAll(edited(reloadFiles), recorded.reload === wanted.reload ? edited(reloadFiles) : [], pass);
      // A service that is not running reads the files when it starts.
      const running = (await this.systemd.state(name)).phase === "running";
      if (running && !(await this.systemd.control("reload", name))) {
        throw new NotReady(
          waiting(`${name} to accept a reload`, { detail: await this.systemd.journal(name), retryIn: 2000 }),
        );
      }
      await this.keep(name, wanted);
    }
    await fallback.tidy();
    await this.system.link(wantsPath(name), unitPath(name));
  }

  private async startFirst(spec: ServiceSpec, files: readonly FileSpec[], inputs: Inputs): Promise<void> {
    const { name } = spec;
    await allDone(files.map(({ path, content, mode = 0o644 }) => this.system.write(path, content, mode)));
    // A unit that is new needs no reload, which is slow. An older one of the same name, from a package, does.
    if (!(await this.systemd.isStopped(name))) await this.systemd.rereadUnits();
    const hasStarted = await this.systemd.control("restart", name);
    if (!hasStarted) {
      await this.systemd.rereadUnits();
      await this.systemd.control("restart", name);
    }
    await this.keep(name, inputs);
    this.health.forget(name);
    if (hasStarted) this.health.noteFirstStart(spec);
  }

  private async closeUnit(name: string): Promise<void> {
    const path = unitPath(name);
    const content = this.system.read(path);
    if (content === undefined || this.system.modeOf(path) === unitMode) return;
    await this.system.write(path, content, unitMode);
    await this.systemd.rereadUnits();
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

  /** Disrupting a running service needs a permit. */
  private async makeWay(spec: ServiceSpec, restarts: number, pass: Supervision): Promise<void> {
    const broken = await this.health.isBroken(spec, restarts);
    pass.permit(`restart ${spec.name}`, broken);
    if (!broken) await spec.beforeRestart?.();
  }
}
