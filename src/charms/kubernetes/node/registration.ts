import type { Node } from "../../../clients/kubernetes/objects.ts";
import type { Context } from "../../../sdk/index.ts";

const uidFile = "/var/lib/keelson/node-uid";

/**
 * A kubelet registers only as it starts, and only then gives its Node the standard labels and annotations, and its
 * storage drivers. So it is restarted when its Node has been deleted and made again. That stops no pod.
 */
export async function registerAgain(
  { host, log }: Pick<Context, "host" | "log">,
  node: Node | undefined,
): Promise<void> {
  const uid = node?.metadata.uid;
  if (!uid) return;
  const known = host.read(uidFile);
  if (known !== undefined && known !== uid) {
    await host.restart("kubelet");
    log.event(`put back the Node ${host.nodeName}, which had been deleted, and restarted its kubelet to register`);
  }
  await host.file({ path: uidFile, content: uid });
}
