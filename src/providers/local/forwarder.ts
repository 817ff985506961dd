/**
 * The container that serves a cluster's published ports. It is in this machine's own network, and like the machines it
 * outlives the controller. It holds each port open, so no other program can take one while the cluster runs.
 */
import { existsSync } from "node:fs";
import { chmod, mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { KeelsonError } from "../../basics/errors.ts";
import { searchPath } from "../../host/paths.ts";
import { describeListener, type PortRoute } from "../../spec/sharing/ports.ts";
import { pause, systemClock } from "../../system/clock.ts";
import { readIfPresent, writeAtomically } from "../../system/files.ts";
import type { AgentPrograms } from "../provider.ts";
import { cgroupPathOf } from "./cgroups.ts";
import { bindFailure } from "./checks/ports.ts";
import { attachImage } from "./disk.ts";
import type { Recipe } from "./recipe.ts";
import { type Runc, sweepCgroups } from "./runc.ts";

const startPatience = 60_000;
const routesName = "routes.json";
/** It gives up root, and these with it, once it has its ports. */
const capabilities = ["CAP_NET_BIND_SERVICE", "CAP_SETUID", "CAP_SETGID"];

interface ForwarderPlace {
  readonly id: string;
  readonly directory: string;
  readonly runc: Runc;
  readonly blobs: string;
  imageFrom(recipe: Recipe): Promise<string>;
}

export class Forwarder {
  constructor(private readonly place: ForwarderPlace) {}

  /** New targets are read by the running program. Only another list of ports, or another program, restarts it. */
  async keep(routes: readonly PortRoute[], programs: AgentPrograms): Promise<void> {
    if (routes.length === 0) return this.remove();
    const { id, directory, runc } = this.place;
    const config = JSON.stringify(this.configFor(routes, programs));
    const isCurrent = readIfPresent(join(directory, "config.json")) === config && (await runc.isRunning(id));
    if (!isCurrent) await this.remove();
    await this.writeRoutes(routes);
    if (isCurrent) return;

    await attachImage(directory, this.place.imageFrom);
    for (const name of ["upper", "work", "root"]) await mkdir(join(directory, name), { recursive: true });
    await chmod(join(directory, "upper"), 0o755);
    await writeAtomically(join(directory, "config.json"), config);
    await runc.create(id, directory);
    await runc.start(id);
    await this.awaitListening(routes).catch(async (error: unknown) => {
      await this.remove();
      throw error;
    });
  }

  async remove(): Promise<void> {
    const { id, directory, runc } = this.place;
    if (!existsSync(directory)) return;
    await runc.delete(id);
    await sweepCgroups((name) => name === id);
    await rm(directory, { recursive: true, force: true });
  }

  private async writeRoutes(routes: readonly PortRoute[]): Promise<void> {
    const folder = join(this.place.directory, "settings");
    const content = JSON.stringify(routes);
    if (readIfPresent(join(folder, routesName)) === content) return;
    await writeAtomically(join(folder, routesName), content, 0o644);
    await chmod(folder, 0o755);
  }

  /** The program's first line says that it listens, or which port it could not have. */
  private async awaitListening(routes: readonly PortRoute[]): Promise<void> {
    let said = "";
    for (const deadline = Date.now() + startPatience; Date.now() < deadline; await pause(systemClock, 20)) {
      said = readIfPresent(join(this.place.directory, "boot.log")) ?? "";
      if (/^listening$/m.test(said)) return;
      const [, listener, code] = /^cannot bind (\S+) (\S+)\n/m.exec(said) ?? [];
      const route = routes.find((each) => describeListener(each) === listener);
      if (!route) continue;
      const { message, hint } = bindFailure(route, code);
      throw new KeelsonError("refused", `provider.ports: ${message}`, hint);
    }
    const last = said.trim().split("\n").slice(-3).join("; ");
    throw new KeelsonError("failed", `the forwarder of provider.ports did not start${last && `: ${last}`}`);
  }

  private configFor(routes: readonly PortRoute[], { runtime, bundle }: AgentPrograms): object {
    const program = [`/opt/${runtime.sha256}`, "--max-semi-space-size=1", `/opt/${bundle.sha256}`];
    const untilItEndsWell = ["/bin/sh", "-c", 'until "$@"; do sleep 1; done', "sh"];
    const readOnly = (source: string, destination: string): object => ({
      destination,
      type: "bind",
      source,
      options: ["bind", "ro"],
    });
    return {
      ociVersion: "1.0.2",
      annotations: { "io.keelson.ports": routes.map(describeListener).sort().join() },
      root: { path: "root", readonly: true },
      process: {
        user: { uid: 0, gid: 0 },
        cwd: "/",
        args: [...untilItEndsWell, ...program, "forward-ports", `/mnt/${routesName}`],
        env: [`PATH=${searchPath}`],
        capabilities: { bounding: capabilities, effective: capabilities, permitted: capabilities },
        noNewPrivileges: true,
      },
      mounts: [
        { destination: "/proc", type: "proc", source: "proc", options: ["nosuid", "noexec", "nodev"] },
        { destination: "/dev", type: "tmpfs", source: "tmpfs", options: ["nosuid", "mode=755", "size=64k"] },
        readOnly(this.place.blobs, "/opt"),
        readOnly("settings", "/mnt"),
      ],
      linux: {
        namespaces: ["pid", "ipc", "mount"].map((type) => ({ type })),
        cgroupsPath: cgroupPathOf(this.place.id),
        rootfsPropagation: "rprivate",
      },
    };
  }
}
