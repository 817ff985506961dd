/** A host says whose it is in one file, which is the first thing written there and the last removed. */
export const ownerPath = "/etc/keelson/owner";
/** The address by which the cluster knows the host, so that a check with no controller can tell when that has gone. */
export const addressPath = "/etc/keelson/address";
export const uninstallPath = "/opt/keelson/uninstall";
/** Everything in these is Keelson's, once it owns the host. */
export const ownDirectories = ["/run/keelson", "/var/lib/keelson", "/opt/keelson", "/etc/keelson"] as const;

export const leftOnHost = `Keelson's services and data are still there: run ${uninstallPath} on the host.`;

export interface Owner {
  readonly uuid: string;
  readonly cluster: string;
  readonly machine: string;
}

export const formatOwner = ({ uuid, cluster, machine }: Owner): string => `${uuid} ${cluster} ${machine}`;

export function parseOwner(text: string): Owner | undefined {
  const [, uuid, cluster, machine] = /^([\w-]+) ([\w-]+) ([\w-]+)$/.exec(text.trim()) ?? [];
  return uuid && cluster && machine ? { uuid, cluster, machine } : undefined;
}
