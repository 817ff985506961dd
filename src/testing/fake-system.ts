import { knownPackages } from "../host/packages/catalog.ts";
import type { InstallOptions, System } from "../host/system.ts";
import type { Blob } from "../model/state/entities.ts";
import type { KeyPair } from "../pki/keys.ts";
import type { CommandResult, HttpRequest, HttpResponse, NetworkParts } from "../sdk/host.ts";
import type { Clock } from "../system/clock.ts";
import type { Condition } from "../system/seal.ts";
import { FakeSystemd } from "./fake-systemd.ts";

/** The world beyond a fake machine's disk and services. By default commands succeed and requests answer 200. */
export interface Outside {
  run?(command: readonly string[], env?: Readonly<Record<string, string>>): Partial<CommandResult> | undefined;
  request?(request: HttpRequest): HttpResponse;
  stream?: System["stream"];
  lookup?(name: string, server: string): string[];
  /** By default the kernel lacks nothing. */
  missing?(parts: NetworkParts): string[];
}

/** A machine in memory. A `Host` on top of it runs the real logic for services, files and certificates. */
export class FakeSystem implements System {
  readonly files = new Map<string, string>();
  readonly links = new Map<string, string>();
  /** The ids of the users who have been added, by name. */
  readonly users = new Map<string, number>();
  readonly systemd = new FakeSystemd(() => new Map(this.files));
  /** Every change to the disk, for asserting that there was none. */
  writes = 0;
  outside: Outside = {};
  private readonly modes = new Map<string, number>();
  private readonly owners = new Map<string, number>();
  private keys = 0;

  /** It starts with every package that the built-in charms use. */
  constructor(readonly clock: Clock) {
    for (const { files } of knownPackages.values()) this.files.set(files[0] ?? "", "");
  }

  read(path: string): string | undefined {
    return this.files.get(path);
  }

  list(directory: string): string[] {
    const prefix = `${directory}/`;
    const names = new Set<string>();
    for (const path of this.files.keys()) {
      if (path[directory.length] !== "/" || !path.startsWith(prefix)) continue;
      const end = path.indexOf("/", prefix.length);
      names.add(path.slice(prefix.length, end < 0 ? undefined : end));
    }
    return [...names];
  }

  modeOf(path: string): number | undefined {
    return this.files.has(path) ? (this.modes.get(path) ?? 0o644) : undefined;
  }

  ownerOf(path: string): number | undefined {
    return this.files.has(path) ? (this.owners.get(path) ?? 0) : undefined;
  }

  async write(path: string, content: string, mode: number, owner = 0): Promise<void> {
    this.owners.set(path, owner);
    this.files.set(path, content);
    this.modes.set(path, mode);
    this.writes++;
  }

  async remove(path: string): Promise<void> {
    for (const entries of [this.files, this.links]) {
      for (const name of entries.keys())
        if ((name === path || name.startsWith(`${path}/`)) && entries.delete(name)) this.writes++;
    }
  }

  async link(path: string, target: string): Promise<void> {
    if (this.links.get(path) !== target) this.writes++;
    this.links.set(path, target);
  }

  async install({ sha256 }: Blob, path: string, { isPublic }: InstallOptions = {}): Promise<Condition> {
    const held = this.files.get(path);
    const mode = isPublic ? 0o755 : 0o700;
    if (held !== sha256 || (isPublic && this.modeOf(path) !== mode)) await this.write(path, sha256, mode);
    if (held === sha256) return "intact";
    return held === undefined ? "missing" : "damaged";
  }

  async missing(parts: NetworkParts): Promise<string[]> {
    return this.outside.missing?.(parts) ?? [];
  }

  generateKey(): KeyPair {
    this.keys++;
    return { privateKey: `private key ${this.keys}\n`, publicKey: `public key ${this.keys}\n` };
  }

  async run(command: readonly string[], options: Parameters<System["run"]>[1] = {}): Promise<CommandResult> {
    const [program] = command;
    if (program === "systemctl" || program === "journalctl") return this.systemd.run(command);
    const installed = program === "dpkg-query" ? "installed" : "";
    const result = {
      code: 0,
      stdout: installed,
      stderr: "",
      ...this.manageUsers(command),
      ...this.outside.run?.(command, options.env),
    };
    if (result.code !== 0 && !options.mayFail)
      throw new Error(`${program} exited with ${result.code}: ${result.stderr}`);
    return result;
  }

  private manageUsers([program, option, argument = ""]: readonly string[]): Partial<CommandResult> | undefined {
    if (program === "systemd-sysusers") {
      const [, name = "", id] = argument.split(" ");
      this.users.set(name, Number(id));
    }
    if (program !== "id" || option !== "--user") return;
    return this.users.has(argument) ? { stdout: `${this.users.get(argument)}\n` } : { code: 1, stderr: "no such user" };
  }

  async request(request: HttpRequest): Promise<HttpResponse> {
    return this.outside.request?.(request) ?? { status: 200, body: "{}" };
  }

  stream(request: HttpRequest, onData: () => void, onEnd: () => void): () => void {
    return this.outside.stream?.(request, onData, onEnd) ?? (() => undefined);
  }

  async lookup(name: string, server: string): Promise<string[]> {
    return this.outside.lookup?.(name, server) ?? [];
  }

  /** Power off and on: what is enabled starts. */
  boot(): void {
    for (const name of this.systemd.services.keys()) this.systemd.stop(name);
    for (const target of this.links.values()) this.systemd.start(/([\w-]+)\.service$/.exec(target)?.[1] ?? "");
  }
}
