/** Before a charm's program runs, its surroundings are made as like those on Juju's Ubuntu as is cheap. */

import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { searchPath } from "../../../host/paths.ts";
import { proxyEnvironment } from "../../../host/proxy.ts";
import { differs } from "../../../host/services/services.ts";
import type { ProxyView } from "../../../model/views/view.ts";
import type { UnitRuntime } from "../../unit-runtime/unit-runtime.ts";
import type { HookContext } from "../hook-context.ts";
import { suitPython } from "./python.ts";

export interface Preparation {
  readonly environment: Readonly<Record<string, string>>;
  /** What is known to be amiss, for the user to read if the program fails. */
  readonly shortfalls: readonly string[];
}

/** Charms' scripts that run outside hooks look for their units where Juju keeps them. */
async function linkUnit({ system, jujuHome, directory }: UnitRuntime): Promise<void> {
  const agents = join(jujuHome, "agents");
  const link = join(agents, `unit-${basename(directory.path)}`);
  if (!existsSync(link)) await system.link(link, directory.path);
  // The links of units that have gone lead nowhere.
  for (const name of system.list(agents)) if (!existsSync(join(agents, name))) await system.remove(join(agents, name));
}

/**
 * Juju gives a charm's apt the proxy, and leaves it to the charm to use one for anything else. The machine's own
 * settings for apt win over these. The cluster file allows no quote or white space in a proxy's address.
 */
async function aptProxy({ system, hookTools }: UnitRuntime, proxy?: ProxyView): Promise<Record<string, string>> {
  const path = join(hookTools, ".apt.conf");
  if (!proxy) {
    await system.remove(path);
    return {};
  }
  const schemes = (["http", "https"] as const).filter((scheme) => proxy[scheme]);
  const content = schemes.map((scheme) => `Acquire::${scheme}::Proxy "${proxy[scheme]}";\n`).join("");
  if (differs(system, { path, content, mode: 0o600 })) await system.write(path, content, 0o600);
  return { APT_CONFIG: path, no_proxy: proxyEnvironment(proxy).no_proxy ?? "" };
}

export async function prepareHook(unitRuntime: UnitRuntime, { hook, now, turn }: HookContext): Promise<Preparation> {
  const { system, directory, hookTools, outfitter, log } = unitRuntime;
  await linkUnit(unitRuntime);
  const forApt = await aptProxy(unitRuntime, turn.surroundings.proxy);
  const { failed, seen } = now.record();
  // A hook is recorded as failed before it starts, so its first try counts one.
  const isRetry = (failed?.tries ?? 0) > 1;
  // Storage is attached before `install`, and a charm need not have that hook.
  const isSettingUp = seen.phase === "new" || seen.phase === "installed";
  if (hook && (isRetry || isSettingUp || hook.event === "upgrade-charm")) {
    const metadata = system.read(join(directory.charm, "metadata.yaml")) ?? "";
    await outfitter?.outfit({ isRetry, metadata, environment: forApt, log: (line) => log.write(line) });
  }
  const { environment, mismatch } = await suitPython(unitRuntime, searchPath);
  return {
    environment: { ...forApt, ...environment, PATH: `${hookTools}:${environment.PATH}` },
    shortfalls: [outfitter?.shortfall, mismatch].filter((each) => each !== undefined),
  };
}
