/** Docker Hub's mirrors. A restart would stop every container, so dockerd is told of a change by a signal. */
import { type Docker, DockerError } from "../../../clients/docker/client.ts";
import { decodeJson } from "../../../interfaces/encoding.ts";
import { type Context, type FileSpec, type Status, waiting } from "../../../sdk/index.ts";

export const configPath = "/etc/keelson/docker/daemon.json";
const key = "registry-mirrors";

export const configFile = (settings: object): FileSpec => ({
  path: configPath,
  content: `${JSON.stringify(settings, null, 2)}\n`,
});

export interface MirrorState {
  /** These are to be added to the daemon's configuration. */
  readonly settings: Readonly<Record<string, readonly string[]>>;
  readonly wait?: Status;
}

/** Returns nothing if the daemon does not answer. */
async function mirrorsInUse(api: Docker): Promise<string[] | undefined> {
  try {
    const { RegistryConfig } = await api.call<{ RegistryConfig?: { Mirrors?: string[] | null } }>("GET", "/info");
    return (RegistryConfig?.Mirrors ?? []).map((mirror) => mirror.replace(/\/$/, ""));
  } catch (error) {
    if (!(error instanceof DockerError)) throw error;
  }
}

/** Changes only the mirrors in the daemon's file, so that any other difference in it is still met with a restart. */
export async function keepMirrors(
  { host, log }: Pick<Context, "host" | "log">,
  api: Docker,
  wanted: readonly string[],
): Promise<MirrorState> {
  const final: MirrorState["settings"] = wanted.length > 0 ? { [key]: wanted } : {};
  const present: unknown = decodeJson(host.read(configPath));
  if (typeof present !== "object" || present === null) return { settings: final };
  if (wanted.length === 0 && !(key in present)) return { settings: final };
  // dockerd refuses a file with mirrors beside this flag. The restart that takes the flag away writes the file.
  if (host.read("/etc/systemd/system/docker.service")?.includes("--registry-mirror=")) return { settings: final };

  // A daemon keeps the mirrors that it has unless the file names others, so the last of them is ended by an empty list.
  const inUse = await mirrorsInUse(api);
  const isInForce = inUse?.join() === wanted.join();
  const settings = isInForce ? final : { [key]: wanted };
  if (await host.file(configFile({ ...present, [key]: undefined, ...settings })))
    log.event(`wrote the mirrors in ${configPath}`);
  if (isInForce) return { settings };
  if (inUse) await host.run(["systemctl", "kill", "--kill-who=main", "--signal=HUP", "docker.service"]);
  const hint = "If this lasts, dockerd's journal says why it did not reload its configuration.";
  return { settings, wait: waiting("dockerd to take its mirrors", { hint, retryIn: 1000 }) };
}
