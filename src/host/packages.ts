import { Mutex } from "../system/concurrency.ts";
import type { System } from "./system.ts";

/** Installs system packages, one command at a time across the machine's units. */
export class Packages {
  private readonly present = new Set<string>();
  private readonly lock = new Mutex();

  constructor(private readonly system: System) {}

  ensure(names: readonly string[], onInstall: (missing: readonly string[]) => Promise<void>): Promise<void> {
    if (names.every((name) => this.present.has(name))) return Promise.resolve();
    return this.lock.run(async () => {
      const query = ["dpkg-query", "--show", `--showformat=\${Package} \${db:Status-Status}\\n`, "--", ...names];
      const listed = (await this.system.run(query, { mayFail: true })).stdout.split("\n");
      const missing = names.filter((name) => !listed.includes(`${name} installed`));
      if (missing.length > 0) {
        await onInstall(missing);
        const apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet", "-o", "DPkg::Lock::Timeout=300"];
        await this.system.run([...apt, "update"], { timeout: 600_000 });
        await this.system.run([...apt, "install", "--yes", "--no-install-recommends", "--", ...missing], {
          timeout: 1_800_000,
        });
      }
      for (const name of names) this.present.add(name);
    });
  }
}
