import { type Context, sha256 } from "../../sdk/index.ts";
import { hasStatus, type Kubernetes, pathOf } from "./client.ts";
import type { Manifest, Metadata } from "./objects.ts";

const recheckAfter = 20_000;

type ApplyContext = Pick<Context, "afresh" | "host" | "log" | "memory">;

interface Stored {
  readonly metadata?: Metadata;
  readonly status?: unknown;
}

interface LastCheck {
  readonly digest: string;
  readonly at: number;
  /** Each object's resource version when it was last known to be right, by the digest of its manifest. */
  readonly versions: ReadonlyMap<string, string | undefined>;
}

const digestOf = (value: object): string => sha256(JSON.stringify(value)).slice(0, 16);

const recordOf = (set: string): Manifest => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: `keelson-applied-${set}`, namespace: "kube-system" },
});

function nameOf({ kind, metadata: { namespace, name } }: Manifest): string {
  return `${kind} ${namespace ? `${namespace}/` : ""}${name}`;
}

/** An object without the parts that change by themselves, among which are the annotations of Kubernetes' controllers. */
function contentOf({ metadata, status: _, ...rest }: Stored, manifest: Manifest): string {
  const annotations = Object.keys(manifest.metadata.annotations ?? {}).map((key) => metadata?.annotations?.[key]);
  return JSON.stringify([metadata?.uid, metadata?.labels, annotations, rest]);
}

/** A binding's role cannot be changed, so one that names another role is replaced. */
async function put(api: Kubernetes, manifest: Manifest): Promise<Stored> {
  try {
    return await api.apply<Stored>(manifest);
  } catch (error) {
    if (!hasStatus(error, 422) || !error.message.includes("cannot change roleRef")) throw error;
    await api.delete(pathOf(manifest));
    return api.apply<Stored>(manifest);
  }
}

/** For a manifest that has been applied before, so that any difference is drift. */
async function repair(
  { log }: ApplyContext,
  api: Kubernetes,
  manifest: Manifest,
  goodVersion: string | undefined,
): Promise<Stored> {
  const found = await api.get<Stored>(await api.locate(manifest));
  if (goodVersion && found?.metadata?.resourceVersion === goodVersion) return found;
  const applied = await put(api, manifest);
  if (!found) log.event(`put back ${nameOf(manifest)}, which had been deleted`);
  else if (contentOf(found, manifest) !== contentOf(applied, manifest))
    log.event(`put back ${nameOf(manifest)}, which had been changed`);
  return applied;
}

/**
 * Applies a named set of manifests when it changes, and checks it now and then to undo drift, but not on every pass of a
 * busy moment. A ConfigMap records what has been applied, so that any leader can tell a repair from a change of its own.
 */
export async function keepApplied(
  context: ApplyContext,
  api: Kubernetes,
  set: string,
  manifests: readonly Manifest[],
): Promise<void> {
  const { afresh, host, memory } = context;
  const key = `applied:${set}`;
  const digest = manifests.map(digestOf).join(" ");
  const last = memory.get(key) as LastCheck | undefined;
  if (!afresh && last?.digest === digest && host.now() - last.at < recheckAfter) return;
  // A check that fails half way is made again by the next pass.
  memory.delete(key);

  const record = { ...recordOf(set), data: { manifests: digest } };
  const recorded = (await api.get<Partial<typeof record>>(pathOf(record)))?.data?.manifests;
  const appliedBefore = new Set(recorded?.split(" "));
  const versions = new Map<string, string | undefined>();
  for (const manifest of manifests) {
    const own = digestOf(manifest);
    const stored = appliedBefore.has(own)
      ? await repair(context, api, manifest, last?.versions.get(own))
      : await put(api, manifest);
    versions.set(own, stored.metadata?.resourceVersion);
  }
  if (recorded !== digest) await api.apply(record);
  memory.set(key, { digest, at: host.now(), versions } satisfies LastCheck);
}

/** Deletes a set that is no longer wanted. */
export async function dropApplied(
  { memory }: Pick<Context, "memory">,
  api: Kubernetes,
  set: string,
  objects: readonly Manifest[],
): Promise<void> {
  memory.delete(`applied:${set}`);
  for (const object of [recordOf(set), ...objects]) await api.delete(await api.locate(object));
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
