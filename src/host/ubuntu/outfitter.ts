/** Gives a machine with apt what charms expect of Ubuntu. Nothing is done until the machine gets a Juju charm. */

import { messageOf } from "../../basics/errors.ts";
import type { System } from "../system.ts";
import { userComment } from "../users.ts";
import { dormantPackages, expectedPackages, expectedUsers } from "./expectations.ts";

/** Charms install packages without updating apt's lists, so those are updated unless that was done this recently. */
const freshFor = 60 * 60_000;
/** After a failure, other new units do not wait for apt again this soon. A hook that is tried again always does. */
const restFor = 5 * 60_000;
const limits = { update: 3 * 60_000, install: 15 * 60_000 } as const;

export interface Occasion {
  /** The hook has failed before, perhaps for want of what could not be had then. */
  readonly isRetry: boolean;
  /** The text of the charm's `metadata.yaml`. */
  readonly metadata: string;
  /** The variables that lead apt to the cluster's proxy. */
  readonly environment: Readonly<Record<string, string>>;
  log(line: string): void;
}

/** What one machine's Juju units share. They call it one at a time, under the lock for hooks. */
export class Outfitter {
  /** What the machine lacked after the last try, in words for a user whose hook then fails. */
  shortfall: string | undefined;
  private nextUpdate = 0;

  constructor(private readonly system: System) {}

  /** It never throws, because many charms need none of this and a machine may have no uplink. */
  async outfit(occasion: Occasion): Promise<void> {
    if (!this.exists("/usr/bin/apt-get")) return;
    const steps = [
      () => this.describeRelease(),
      () => this.addUsers(occasion),
      () => this.installPackages(occasion),
      () => this.wakeServices(occasion),
    ];
    for (const step of steps)
      await step().catch((error: unknown) => occasion.log(`could not prepare the machine: ${messageOf(error)}`));
  }

  private exists(path: string): boolean {
    return this.system.modeOf(path) !== undefined;
  }

  private missing(): string[] {
    return Object.entries(expectedPackages)
      .filter(([, files]) => !files.some((path) => this.exists(path)))
      .map(([name]) => name);
  }

  /** Debian has no `/etc/lsb-release`. The one written here tells the truth. */
  private async describeRelease(): Promise<void> {
    const release = this.system.read("/etc/os-release");
    if (release === undefined || this.exists("/etc/lsb-release")) return;
    const field = (key: string): string => new RegExp(`^${key}=["']?([\\w .,/()-]*)`, "m").exec(release)?.[1] ?? "";
    const lines = [
      `DISTRIB_ID=${field("ID").replace(/^./, (initial) => initial.toUpperCase())}`,
      `DISTRIB_RELEASE=${field("VERSION_ID")}`,
      `DISTRIB_CODENAME=${field("VERSION_CODENAME")}`,
      `DISTRIB_DESCRIPTION="${field("PRETTY_NAME")}"`,
    ];
    await this.system.write("/etc/lsb-release", `${lines.join("\n")}\n`, 0o644);
  }

  private async addUsers({ log }: Occasion): Promise<void> {
    const succeeds = async (...command: string[]): Promise<boolean> =>
      (await this.system.run(command, { mayFail: true })).code === 0;
    for (const { name, flags } of expectedUsers) {
      if (await succeeds("id", "--user", name)) continue;
      const group = (await succeeds("getent", "group", name)) ? ["--gid", name] : ["--user-group"];
      await this.system.run(["useradd", "--system", "--comment", userComment, ...group, ...flags, name]);
      log(`added the user ${name}, which charms expect`);
    }
  }

  private async installPackages(occasion: Occasion): Promise<void> {
    const { clock } = this.system;
    const isDue = clock.now() >= this.nextUpdate || (this.shortfall !== undefined && occasion.isRetry);
    if (!isDue) return;
    const trouble = await this.runApt(occasion).catch(messageOf);
    const missing = this.missing();
    const lack = missing.length > 0 ? `the machine lacks ${missing.join(", ")}` : "apt's lists may be out of date";
    this.shortfall = trouble && `${lack}: ${trouble}`;
    this.nextUpdate = clock.now() + (trouble ? restFor : freshFor);
    if (this.shortfall) occasion.log(this.shortfall);
  }

  /** Installs all that can be had. Returns why the rest could not be, or why the lists could not be updated. */
  private async runApt({ environment, log }: Occasion): Promise<string | undefined> {
    const { system } = this;
    const env = { ...environment, DEBIAN_FRONTEND: "noninteractive", NEEDRESTART_SUSPEND: "1", LC_ALL: "C" };
    const apt = (...args: string[]): string[] => ["apt-get", "--quiet", "-o", "DPkg::Lock::Timeout=300", ...args];
    // With apt's own patience, a machine that has no uplink would hold up each new charm for minutes.
    const impatient = ["-o", "Acquire::Retries=0", "-o", "Acquire::http::Timeout=10"];
    const update = await system.run(apt("update", ...impatient), { env, timeout: limits.update, mayFail: true });
    const [, unfetched] = /^[WE]: (Failed to fetch .*)/m.exec(update.stderr) ?? /^E: (.*)/m.exec(update.stderr) ?? [];
    // An installation that was cut off has left its files, and would make every charm's apt refuse to work.
    await system.run(["dpkg", "--configure", "--pending"], { env, timeout: limits.install, mayFail: true });

    const missing = this.missing();
    if (missing.length === 0) return unfetched;
    const { stdout } = await system.run(["apt-cache", "show", "--no-all-versions", ...missing], { env, mayFail: true });
    const offered = missing.filter((name) => stdout.split("\n").includes(`Package: ${name}`));
    if (offered.length > 0) {
      log(`installing what charms expect: ${offered.join(", ")}`);
      const flags = ["--yes", "--no-install-recommends", "--no-remove", "-o", "Dpkg::Options::=--force-confold"];
      const haste = unfetched ? impatient : [];
      await system.run(apt("install", ...flags, ...haste, ...offered), { env, timeout: limits.install });
    }
    return unfetched ?? (this.missing().length > 0 ? "apt's repositories do not have them" : undefined);
  }

  /** A service whose settings have been changed is the host's own, which someone has turned off on purpose. */
  private async wakeServices({ metadata, log }: Occasion): Promise<void> {
    const { system } = this;
    for (const name of dormantPackages.filter((each) => metadata.toLowerCase().includes(each))) {
      const unit = `${name}.service`;
      const state = await system.run(["systemctl", "is-enabled", unit], { mayFail: true });
      if (state.stdout.trim() !== "disabled") continue;
      const { stdout: changes } = await system.run(["dpkg", "--verify", name], { mayFail: true });
      const { stdout: files } = await system.run(["dpkg", "--listfiles", name], { mayFail: true });
      const settings = `/etc/${name}`;
      const hasOthers = system.list(settings).some((file) => !files.split("\n").includes(`${settings}/${file}`));
      if (hasOthers || changes.includes(" /etc/")) continue;
      await system.run(["systemctl", "enable", "--now", unit]);
      log(`turned on ${unit}, as installing ${name} would have`);
    }
  }
}
