/** Keeps the user's manifests applied, as one set of the applier's. */
import type { Secret } from "kubernetes-types/core/v1.js";
import { nameOf } from "../../clients/kubernetes/applier.ts";
import { type Access, Kubernetes, KubernetesError } from "../../clients/kubernetes/client.ts";
import { keepApplied } from "../../clients/kubernetes/manifests.ts";
import type { AnyObject } from "../../clients/kubernetes/objects.ts";
import { manifestsName } from "../../model/state/installations.ts";
import { type Context, plural } from "../../sdk/index.ts";
import { healthOf } from "./health.ts";
import { healthy, progressing, type Standing, type Verdict } from "./standing.ts";

type ManifestsContext = Pick<Context, "afresh" | "host" | "log" | "memory">;

/** A kind, a namespace or a webhook that has not come this long after the charts will not come by itself. */
const patience = 45_000;

class ObjectError extends KubernetesError {}

/** The API server quotes a value that has the wrong type, and every reader of the cluster sees its reason. */
function secretsIn(manifest: AnyObject): string[] {
  const { kind, data, stringData } = manifest as Secret;
  const values =
    kind === "Secret"
      ? [data, stringData].flatMap((map) => (typeof map === "string" ? map : Object.values(map ?? {})))
      : [];
  return values.map(String).filter(({ length }) => length >= 4);
}

/** The API server's reason often does not say which object it is about. */
class NamingKubernetes extends Kubernetes {
  override async applyAt<T>(path: string, manifest: AnyObject): Promise<T> {
    try {
      return await super.applyAt<T>(path, manifest);
    } catch (error) {
      if (!(error instanceof KubernetesError) || error.status === 0) throw error;
      const message = secretsIn(manifest).reduce((rest, text) => rest.replaceAll(text, "[redacted]"), error.message);
      throw new ObjectError(error.status, `${nameOf(manifest)}: ${message}`);
    }
  }
}

/** The API server answers 500 to a field that the kind does not have. */
const isRefusal = ({ canHeal, message }: KubernetesError): boolean =>
  !canHeal || message.includes("failed to create typed patch object");

export interface Applied {
  /** These have left the files, and stay because they hold data. */
  readonly kept: readonly string[];
  readonly error?: KubernetesError;
}

interface Refusal {
  readonly objects: readonly AnyObject[];
  readonly applied: Applied;
  readonly retryAt: number;
}

/** What the server refuses is returned, since a chart may be about to bring what it lacks. */
export async function applyManifests(
  context: ManifestsContext,
  access: Access,
  objects: readonly AnyObject[],
  erase: readonly string[],
): Promise<Applied> {
  const { afresh, host, memory } = context;
  const startedAt = host.now();
  const last = memory.get("manifests refused") as Refusal | undefined;
  if (!afresh && last?.objects === objects && startedAt < last.retryAt) return last.applied;
  memory.delete("manifests refused");
  try {
    const api = new NamingKubernetes(host, access);
    return { kept: await keepApplied(context, api, manifestsName, objects, { erase }) };
  } catch (error) {
    if (!(error instanceof KubernetesError) || !(error instanceof ObjectError || error.status === 404)) throw error;
    // Each try sends every object again, so a large set is tried less often.
    const retryAt = host.now() + 1000 + 3 * (host.now() - startedAt);
    const applied = { kept: [], error };
    memory.set("manifests refused", { objects, applied, retryAt } satisfies Refusal);
    return applied;
  }
}

function verdictOfError({ afresh, host, memory }: ManifestsContext, error: KubernetesError, mayCome: boolean): Verdict {
  const known = memory.get("manifests fail since") as number | undefined;
  const since = mayCome || afresh || known === undefined ? host.now() : known;
  memory.set("manifests fail since", since);
  if (!isRefusal(error) && host.now() - since < patience)
    return { ...progressing(`the API server to take them (${error.message})`), isQueued: mayCome };
  const hint =
    error.status === 404
      ? "Add what it needs to `manifests` or `charts`, and run `keelson up`."
      : "Correct the manifest, and run `keelson up`. To change a field that is immutable, delete the object with kubectl.";
  return { health: "failed", message: error.message, hint };
}

/** With `isMoreDue`, a chart or an add-on's definitions have yet to be installed. */
export async function standingOfManifests(
  context: ManifestsContext,
  api: Kubernetes,
  objects: readonly AnyObject[],
  { kept, error }: Applied,
  isMoreDue: boolean,
): Promise<Standing> {
  const base = { kind: "manifests", name: manifestsName, ...(kept.length > 0 && { holds: kept }) } as const;
  if (error && isRefusal(error)) return { ...base, addresses: [], ...verdictOfError(context, error, false) };
  const { wait, missing, addresses } = await healthOf(api, objects);
  // A pod that is starting may be the webhook that the server waits for.
  const mayCome = isMoreDue || (wait !== undefined && error?.status !== 404);
  if (error) return { ...base, addresses, ...verdictOfError(context, error, mayCome), detail: wait && [wait.what] };
  context.memory.delete("manifests fail since");
  if (wait?.isFinal) {
    const hint = `${wait.hint} Correct the Job and delete it with kubectl, and it is made again.`;
    return { ...base, addresses, health: "failed", message: `${wait.what} has failed`, hint };
  }
  if (wait) return { ...base, addresses, ...progressing(wait.what, wait.hint) };
  if (missing[0]) return { ...base, addresses, ...progressing(`${missing[0]} to be put back`) };
  return { ...base, addresses, ...healthy, message: plural(objects.length, "object") };
}
