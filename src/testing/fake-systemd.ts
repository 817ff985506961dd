import { machinePaths } from "../host/paths.ts";
import type { CommandResult } from "../sdk/host.ts";

export interface FakeService {
  /** The command line with which it was last started. */
  readonly command: string;
  /** The files as they were then, or at its last reload, since a real service reads them only then. */
  files: ReadonlyMap<string, string>;
  running: boolean;
  /** How often it has been started, in all. */
  readonly starts: number;
  reloads: number;
  crashes: number;
}

/** Answers `systemctl` and `journalctl` for one fake machine. */
export class FakeSystemd {
  readonly services = new Map<string, FakeService>();
  /** Services that crash as they start, each with what it writes to the journal. */
  readonly crashing = new Map<string, string>();
  /** Flags and other texts on which a service crashes if its command has one, each with what it writes to the journal. */
  readonly badSettings = new Map<string, string>();
  /** Told of every start, stop and reload. */
  onChange: (name: string) => void = () => undefined;
  onReboot: () => void = () => undefined;

  constructor(private readonly files: () => ReadonlyMap<string, string>) {}

  /** The service, while it runs. */
  running(name: string): FakeService | undefined {
    const service = this.services.get(name);
    return service?.running && this.complaint(name) === undefined ? service : undefined;
  }

  private complaint(name: string): string | undefined {
    if (this.badSettings.size === 0) return this.crashing.get(name);
    const command = this.services.get(name)?.command;
    return this.crashing.get(name) ?? [...this.badSettings].find(([text]) => command?.includes(text))?.[1];
  }

  start(name: string): boolean {
    const files = this.files();
    const command = /^ExecStart=(.*)$/m.exec(files.get(`${machinePaths.units}/${name}.service`) ?? "")?.[1];
    if (!command) return false;
    const starts = (this.services.get(name)?.starts ?? 0) + 1;
    this.services.set(name, { command, files, running: true, starts, reloads: 0, crashes: 0 });
    this.onChange(name);
    return true;
  }

  stop(name: string): void {
    const service = this.services.get(name);
    if (!service?.running) return;
    service.running = false;
    this.onChange(name);
  }

  run([program, verb, ...args]: readonly string[]): CommandResult {
    const name = /([\w-]+)\.service$/.exec(args.at(-1) ?? "")?.[1] ?? "";
    const service = this.services.get(name);
    const done = (stdout = "", code = 0): CommandResult => ({ code, stdout, stderr: "" });
    if (program === "journalctl") return done(this.complaint(name));
    if (verb === "show") {
      const crashing = service?.running && this.complaint(name) !== undefined;
      if (crashing) service.crashes++;
      return done(
        `ActiveState=${crashing ? "activating" : service?.running ? "active" : "inactive"}\nNRestarts=${service?.crashes ?? 0}\n`,
      );
    }
    if (verb === "restart") this.stop(name);
    if (verb === "restart" || (verb === "start" && !service?.running)) return done("", this.start(name) ? 0 : 5);
    if (verb === "reboot") this.onReboot();
    if (verb === "stop") this.stop(name);
    if (verb === "reload" && service) {
      Object.assign(service, { files: this.files(), reloads: service.reloads + 1 });
      this.onChange(name);
    }
    return done();
  }
}
