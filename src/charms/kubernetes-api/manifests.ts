import { type Context, sha256 } from "../../sdk/index.ts";
import type { Kubernetes } from "./client.ts";
import type { Manifest } from "./objects.ts";

const reapplyAfter = 20_000;

/** Applies manifests when they change, and now and then to undo drift, but not on every pass of a busy moment. */
export async function keepApplied(
  { host, memory }: Pick<Context, "host" | "memory">,
  api: Kubernetes,
  manifests: readonly Manifest[],
): Promise<void> {
  const key = `applied:${sha256(JSON.stringify(manifests))}`;
  if (host.now() - Number(memory.get(key) ?? Number.NEGATIVE_INFINITY) < reapplyAfter) return;
  for (const manifest of manifests) await api.apply(manifest);
  for (const other of memory.keys()) if (other.startsWith("applied:")) memory.delete(other);
  memory.set(key, host.now());
}

export function clusterRoleBinding(
  name: string,
  role: string,
  subject: { kind: string; name: string; namespace?: string },
): Manifest {
  const apiGroup = "rbac.authorization.k8s.io";
  return {
    apiVersion: `${apiGroup}/v1`,
    kind: "ClusterRoleBinding",
    metadata: { name },
    roleRef: { apiGroup, kind: "ClusterRole", name: role },
    subjects: [subject.kind === "ServiceAccount" ? subject : { apiGroup, ...subject }],
  };
}
