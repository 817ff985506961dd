/** A script that runs before each start of dockerd. It is empty unless the node is a manager. */
import type { Host } from "../../../sdk/index.ts";

/** The hook is a drop-in, because a change to the unit itself would restart Docker, and its containers with it. */
export const dropInDirectory = "/etc/systemd/system/docker.service.d";
export const dropInPath = `${dropInDirectory}/keelson-swarm.conf`;
/** This file is written after systemd has the drop-in, so its absence says that a reload is owed. */
export const hookPath = "/etc/keelson/docker/before-start.sh";

/**
 * dockerd is ready only once it has restored every container. On a slow machine systemd's usual 90 seconds would kill it
 * before that, at each try.
 */
const dropIn = { path: dropInPath, content: `[Service]\nExecStartPre=-/bin/sh ${hookPath}\nTimeoutStartSec=15min\n` };

/** Before Docker's first start systemd needs no reload, which is slow, to read a drop-in. */
export async function prepareStartHook(host: Host): Promise<void> {
  await host.file(dropIn);
  await host.file({ path: hookPath, content: "" });
}

/** This leaves the script as it is, and restarts nothing. */
export async function keepDropIn(host: Host): Promise<void> {
  if ((await host.file(dropIn)) || host.read(hookPath) === undefined) await host.run(["systemctl", "daemon-reload"]);
  if (host.read(hookPath) === undefined) await host.file({ path: hookPath, content: "" });
}

export async function setStartHook(host: Host, script: string): Promise<void> {
  await keepDropIn(host);
  await host.file({ path: hookPath, content: script });
}
