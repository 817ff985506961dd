import { messageOf } from "../../basics/errors.ts";
import { blocked, NotReady } from "../../sdk/status.ts";
import { Mutex } from "../../system/concurrency.ts";
import { machinePaths } from "../paths.ts";
import type { System } from "../system.ts";
import { knownPackages } from "./catalog.ts";

/** After this many failures in a row, the cause is taken to be more than a passing fault of the network. */
const patience = 3;
const timeout = 1_800_000;

export interface Installation {
  readonly environment: Readonly<Record<string, string>>;
  onStart(missing: readonly string[]): Promise<void>;
  event(message: string): void;
}

/** Installs system packages through apt or dnf, one command at a time across the machine's units. */
export class Packages {
  /** The packages that this agent has seen installed. */
  private readonly present = new Set<string>();
  private readonly failures = new Map<string, number>();
  private readonly lock = new Mutex();

  constructor(private readonly system: System) {}

  /** Where a known package has its chief file on this machine. */
  locate(name: string): string | undefined {
    return knownPackages.get(name)?.files.find((path) => this.exists(path));
  }

  async ensure(names: readonly string[], { environment, onStart, event }: Installation): Promise<void> {
    // What is there need not wait while another unit installs something else.
    if (await this.areStillThere(names)) return;
    return this.lock.run(async () => {
      const missing: string[] = [];
      for (const name of names) if (!(await this.isInstalled(name))) missing.push(name);
      if (missing.length > 0) {
        const failures = this.failures.get(names.join()) ?? 0;
        if (failures < patience) await onStart(missing);
        await this.install(missing, environment).catch((error: unknown) => {
          this.failures.set(names.join(), failures + 1);
          if (failures + 1 < patience) throw error;
          const hint = "Give the machine a repository that has them, set `network.proxy`, or install them yourself.";
          const detail = [messageOf(error)];
          throw new NotReady(blocked(`could not install ${missing.join(", ")}`, { detail, hint, retryIn: 15_000 }));
        });
      }
      await this.release(names);
      for (const name of missing) if (this.present.has(name)) event(`installed ${name} again, which had been removed`);
      for (const name of names) this.present.add(name);
    });
  }

  private async areStillThere(names: readonly string[]): Promise<boolean> {
    for (const name of names) if (!this.present.has(name) || !(await this.isInstalled(name))) return false;
    return true;
  }

  private exists(path: string): boolean {
    return this.system.modeOf(path) !== undefined;
  }

  private get usesApt(): boolean {
    return this.exists("/usr/bin/apt-get") || !this.exists("/usr/bin/dnf");
  }

  private async isInstalled(name: string): Promise<boolean> {
    // Its files are there as soon as it is unpacked, which is too soon if the installation was cut off.
    if (knownPackages.has(name)) return this.locate(name) !== undefined && !this.exists(this.notePath(name));
    if (!this.usesApt) return (await this.system.run(["rpm", "--query", "--", name], { mayFail: true })).code === 0;
    const query = ["dpkg-query", "--show", `--showformat=\${db:Status-Status}`, "--", name];
    return (await this.system.run(query, { mayFail: true })).stdout === "installed";
  }

  /** This file exists while a package is being installed, and names the units that are held back meanwhile. */
  private notePath(name: string): string {
    return `${machinePaths.installing}/${encodeURIComponent(name)}`;
  }

  /** Debian's packages start their services with settings of their own, so those are masked until it is done. */
  private async install(names: readonly string[], environment: Installation["environment"]): Promise<void> {
    const { system } = this;
    for (const name of names) {
      const isNew = (unit: string): boolean =>
        !["/lib", "/usr/lib"].some((lib) => this.exists(`${lib}/systemd/system/${unit}`));
      const units =
        system.read(this.notePath(name))?.split(" ").filter(Boolean) ??
        knownPackages.get(name)?.units?.filter(isNew) ??
        [];
      await system.write(this.notePath(name), units.join(" "), 0o644);
      if (units.length > 0) await system.run(["systemctl", "mask", "--runtime", ...units]);
    }
    const env = { ...environment, DEBIAN_FRONTEND: "noninteractive", NEEDRESTART_SUSPEND: "1" };
    if (!this.usesApt) {
      const wanted = names.map((name) => knownPackages.get(name)?.dnf ?? name);
      const flags = ["--assumeyes", "--setopt=install_weak_deps=False"];
      await system.run(["dnf", "install", ...flags, ...wanted], { env, timeout });
      // A package whose files were deleted still counts as installed.
      const gutted = names.filter((name) => !this.locate(name)).flatMap((name) => knownPackages.get(name)?.dnf ?? []);
      if (gutted.length > 0) await system.run(["dnf", "reinstall", ...flags, ...gutted], { env, timeout });
      return;
    }
    const apt = (...args: string[]): string[] => ["apt-get", ...args, "--quiet", "-o", "DPkg::Lock::Timeout=300"];
    // A failed update is no reason to stop, as the repository that is down need not be the one with these packages.
    const { stderr } = await system.run(apt("update"), { env, timeout, mayFail: true });
    await system.run(["dpkg", "--configure", "--pending"], { env, timeout, mayFail: true });
    const flags = ["--yes", "--no-install-recommends", "--no-remove", "-o", "Dpkg::Options::=--force-confold"];
    // A package whose files were deleted still counts as installed.
    await system
      .run([...apt("install", "--reinstall"), ...flags, "--", ...names], { env, timeout })
      .catch((error: unknown) => {
        const [cause] = /Failed to fetch .*/.exec(stderr) ?? [];
        throw cause ? new Error(`${cause}; ${messageOf(error)}`) : error;
      });
  }

  private async release(names: readonly string[]): Promise<void> {
    for (const name of names) {
      const units = this.system.read(this.notePath(name))?.split(" ").filter(Boolean);
      if (!units) continue;
      if (units.length > 0) {
        await this.system.run(["systemctl", "unmask", "--runtime", ...units]);
        await this.system.run(["systemctl", "disable", "--now", ...units], { mayFail: true });
      }
      await this.system.remove(this.notePath(name));
    }
  }
}
