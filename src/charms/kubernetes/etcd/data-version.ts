/** Which etcd a member's data is for. The note lies among the data, so the two are moved, lost and put back together. */
import { decodeJson } from "../../../interfaces/encoding.ts";
import { firstEtcd } from "../../../releases/etcd-facts.ts";
import type { Host } from "../../../sdk/index.ts";
import { hasData, memberDirectory, versionNote } from "./data.ts";
import type { EtcdContext } from "./definition.ts";

export interface DataVersion {
  /** The newest version that may have been started on the data. It is noted before that start. */
  readonly version: string;
  /** The index that the log had reached when the member was found to run it, and the cluster to have followed. */
  readonly settledAt?: number;
}

/** A member with no data has no version. */
export function dataVersionOf({ endpoints, host }: EtcdContext): DataVersion | undefined {
  if (!hasData(host)) return;
  const noted = decodeJson(host.read(`${memberDirectory}/${versionNote}`)) as DataVersion | undefined;
  return noted?.version ? noted : { version: endpoints.cluster.relation.ownData.version ?? firstEtcd, settledAt: 0 };
}

export async function noteVersion(host: Host, note: DataVersion, directory = memberDirectory): Promise<void> {
  await host.file({ path: `${directory}/${versionNote}`, content: `${JSON.stringify(note)}\n`, mode: 0o600 });
}
