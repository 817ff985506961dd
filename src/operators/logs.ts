import { applicationLabel, kinds, selecting } from "../clients/kubernetes/application-objects.ts";
import { collectionOf, hasStatus, type Kubernetes } from "../clients/kubernetes/client.ts";
import type { Pod } from "../clients/kubernetes/objects.ts";
import type { LogLine } from "../rpc/cluster-methods.ts";

/** A container decides how much it prints, and the controller holds each answer whole. */
const maxBytes = 4 * 1024 * 1024;

/** The output of an application's operator and workload. `cursors` holds the time of each container's last line. */
export async function readPodLogs(
  api: Kubernetes,
  { namespace, application }: { namespace: string; application: string },
  tail: number,
  cursors: Record<string, string>,
): Promise<LogLine[]> {
  const pods = collectionOf(kinds.pod, namespace);
  const lines = [] as LogLine[];
  for (const { metadata, status } of await api.list<Pod>(`${pods}?${selecting({ [applicationLabel]: application })}`)) {
    for (const { name: service } of status?.containerStatuses ?? []) {
      const key = `${metadata.name}/${service}`;
      const after = cursors[key] ?? "";
      const range = after ? `sinceTime=${encodeURIComponent(after)}` : `tailLines=${tail}`;
      const text = await api
        .text(`${pods}/${metadata.name}/log?container=${service}&timestamps=true&limitBytes=${maxBytes}&${range}`)
        .catch((error: unknown) => {
          // It has not started, or has just gone.
          if (hasStatus(error, 400, 404)) return "";
          throw error;
        });
      for (const [, time = "", message = ""] of text.matchAll(/^(\d{4}-\S+) (.*)$/gm)) {
        if (time <= after) continue;
        lines.push({ at: new Date(time).toISOString(), machine: metadata.name, service, message });
        cursors[key] = time;
      }
    }
  }
  return lines;
}
