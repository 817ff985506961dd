import { realpathSync } from "node:fs";
import { agentArtifacts, artifactPath, machinePaths } from "../host/paths.ts";
import type { System } from "../host/system.ts";
import type { Surroundings } from "../model/views/view.ts";

const parts = [
  { id: agentArtifacts.runtime, link: machinePaths.agentRuntime },
  { id: agentArtifacts.bundle, link: machinePaths.agentBundle },
];

/**
 * Keeps the agent at the controller's version. When it differs, the new parts are installed and linked, and `onDone`
 * ends the process for systemd to start again. The services that charms run are not the agent's children, so they carry on.
 */
export function followController(
  system: System,
  onDone: (error?: unknown) => void,
): (surroundings: Surroundings) => boolean {
  // A blob's path always holds the start of its digest.
  const running = parts.map(({ link }) => realpathSync(link));
  let updating = false;
  return ({ artifacts }) => {
    const outdated = parts.flatMap(({ id, link }, index) => {
      const blob = artifacts[id];
      return blob && !running[index]?.includes(blob.sha256.slice(0, 16))
        ? [{ link, blob, path: artifactPath(id, blob) }]
        : [];
    });
    if (updating || outdated.length === 0) return updating;
    updating = true;
    const update = async (): Promise<void> => {
      for (const { blob, path } of outdated) await system.install(blob, path);
      for (const { link, path } of outdated) await system.link(link, path);
    };
    update().then(() => onDone(), onDone);
    return true;
  };
}
