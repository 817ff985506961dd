import type { Node } from "../../../clients/kubernetes/objects.ts";
import type { Context } from "../../../sdk/index.ts";
import { isHalted } from "../../machine/restore.ts";

const uidFile = "/var/lib/keelson/node-uid";

/**
 * A kubelet registers only as it starts, and only then gives its Node the standard labels and annotations, and its
 * storage drivers. So it is restarted when its Node has been deleted and made again, or has gone back to how it was in a
 * snapshot. That stops no pod.
 */
export async function registerAgain(
  { cluster, host, log }: Pick<Context, "cluster" | "host" | "log">,
  node: Node | undefined,
): Promise<void> {
  const uid = node?.metadata.uid;
  if (!uid || isHalted(cluster)) return;
  const [known, generation = "0"] = host.read(uidFile)?.split(" ") ?? [];
  const wasRestored = Number(generation) < cluster.generation;
  if (known !== undefined && (known !== uid || wasRestored)) {
    await host.restart("kubelet");
    // After a long time with no API server it waits up to a minute before it asks again, and its rules are stale meanwhile.
    if (wasRestored) await host.restart("kube-proxy");
    log.event(
      wasRestored
        ? "restarted the kubelet and kube-proxy, so that they keep nothing from before the restore"
        : `put back the Node ${host.nodeName}, which had been deleted, and restarted its kubelet to register`,
    );
  }
  await host.file({ path: uidFile, content: cluster.generation > 0 ? `${uid} ${cluster.generation}` : uid });
}
