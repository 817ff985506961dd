/** How a charm keeps manifests applied from pass to pass. */
import type { ClusterRoleBinding, Subject } from "kubernetes-types/rbac/v1.js";
import type { Context } from "../../sdk/index.ts";
import { Applier, digestOf, type Outcome, type PruneOptions } from "./applier.ts";
import type { Kubernetes } from "./client.ts";
import type { AnyObject, Manifest, ObjectName } from "./objects.ts";

const recheckAfter = 20_000;

type ApplyContext = Pick<Context, "afresh" | "host" | "log" | "memory">;

interface LastCheck {
  readonly digest: string;
  readonly at: number;
  readonly outcome: Outcome;
}

/**
 * Applies a named set of manifests when it changes, and prunes what has left it. It checks the set now and then to undo
 * drift, but not on every pass of a busy moment. It returns the objects that have left and stay because they hold data.
 * A kind whose definition is not yet served makes it throw an error that can heal, and a later pass goes on from there.
 */
export async function keepApplied(
  { afresh, host, log, memory }: ApplyContext,
  api: Kubernetes,
  set: string,
  manifests: readonly AnyObject[],
  options: PruneOptions = {},
): Promise<readonly string[]> {
  const key = `applied:${set}`;
  const digest = digestOf({ manifests, options });
  let check = memory.get(key) as LastCheck | undefined;
  if (afresh || check?.digest !== digest || host.now() - check.at >= recheckAfter) {
    // A check that fails half way is made again by the next pass, which also asks discovery again.
    memory.delete(key);
    const outcome = await new Applier(api, log, set, check?.outcome).run(manifests, options);
    check = { digest, at: host.now(), outcome };
    memory.set(key, check);
  }
  for (const warning of check.outcome.warnings) log.warn(warning);
  return check.outcome.kept;
}

/** Prunes the whole of a set, and then its record. `formerly` is what it held under a release that listed no objects. */
export function dropApplied(
  context: ApplyContext,
  api: Kubernetes,
  set: string,
  formerly: readonly ObjectName[] = [],
): Promise<readonly string[]> {
  return keepApplied(context, api, set, [], { formerly });
}

export function clusterRoleBinding(name: string, role: string, subject: Subject): Manifest<ClusterRoleBinding> {
  const apiGroup = "rbac.authorization.k8s.io";
  return {
    apiVersion: `${apiGroup}/v1`,
    kind: "ClusterRoleBinding",
    metadata: { name },
    roleRef: { apiGroup, kind: "ClusterRole", name: role },
    subjects: [subject.kind === "ServiceAccount" ? subject : { apiGroup, ...subject }],
  };
}
