/**
 * Helm's own record of its releases, which is a Secret for each revision. Keelson keeps no record beside it: it gives each
 * revision a few labels, so any leader can tell what has been tried and how that ended.
 */
import type { Secret } from "kubernetes-types/core/v1.js";
import { type Kubernetes, KubernetesError } from "../../clients/kubernetes/client.ts";
import type { AnyObject, Metadata, Stored } from "../../clients/kubernetes/objects.ts";
import type { ReleaseName } from "../../model/state/installations.ts";
import { pack, unpack } from "../../system/packed.ts";
import type { WantedRelease } from "./settings.ts";

/** Helm copies a revision's labels to the next, so those that are about one revision hold its number. */
const labels = {
  inputs: "keelson.io/inputs",
  order: "keelson.io/order",
  made: "keelson.io/made-revision",
  interrupted: "keelson.io/interrupted-revision",
} as const;

export interface Revision {
  readonly number: number;
  /** This is Helm's word, such as `deployed` or `pending-upgrade`. */
  readonly status: string;
  readonly description: string;
  readonly changedAt: number;
  /** A release that Keelson has ever installed has these two. */
  readonly inputs?: string;
  readonly order?: number;
  /** Keelson's own install or upgrade made it, and not a rollback or a person. */
  readonly isOwn: boolean;
  /** Helm was stopped before it could say whether the revision works. */
  readonly wasInterrupted: boolean;
  readonly chartVersion: string;
  /** These are its objects of the kinds that have a health, an address or data. */
  readonly objects: readonly AnyObject[];
}

/** The parts of Helm's record that Keelson reads. */
interface HelmRecord {
  readonly info: { readonly status: string; readonly description?: string };
  readonly chart?: { readonly metadata?: { readonly version?: string } };
  readonly manifest?: string;
}

export function labelsFor({ inputs, order }: WantedRelease, revision: number): string {
  return `${labels.inputs}=${inputs},${labels.order}=${order.at},${labels.made}=${revision}`;
}

/** Helm encodes its record in base64, and Kubernetes does so again. */
const decode = ({ data }: Secret): HelmRecord => unpack(atob(data?.release ?? ""));
const encode = (record: HelmRecord): string => btoa(pack(record));

async function revisionOf(secret: Stored<Secret>): Promise<Revision> {
  // Most agents never need the YAML parser, so it is loaded only now.
  const { objectsIn } = await import("./chart-objects.ts");
  const { labels: own = {}, creationTimestamp = "", namespace = "" } = secret.metadata;
  const { info, chart, manifest = "" } = decode(secret);
  const order = own[labels.order];
  return {
    number: Number(own.version),
    status: info.status,
    description: info.description ?? "",
    changedAt: Number(own.modifiedAt) * 1000 || Date.parse(creationTimestamp),
    inputs: own[labels.inputs],
    order: order === undefined ? undefined : Number(order),
    isOwn: own[labels.made] === own.version,
    wasInterrupted: own[labels.interrupted] === own.version,
    chartVersion: chart?.metadata?.version ?? "",
    objects: objectsIn(manifest, namespace),
  };
}

/** The revisions that have been read, by their Secrets' uids. */
export type RevisionCache = Map<string | undefined, { resourceVersion?: string; revision: Revision }>;

const secretPath = (namespace: string, name: string): string => `/api/v1/namespaces/${namespace}/secrets/${name}`;

/** All the cluster's releases at one moment. A revision's content is large, so it is read only once. */
export class Releases {
  private constructor(
    private readonly api: Kubernetes,
    private readonly cache: RevisionCache,
    private readonly secrets: readonly Metadata[],
  ) {}

  static async read(api: Kubernetes, cache: RevisionCache): Promise<Releases> {
    api.watch(`/api/v1/secrets?labelSelector=${encodeURIComponent(`owner=helm,status=deployed,${labels.inputs}`)}`);
    const secrets = await api.listMetadata(
      "/api/v1/secrets?labelSelector=owner%3Dhelm&fieldSelector=type%3Dhelm.sh%2Frelease.v1",
    );
    const present = new Set(secrets.map(({ uid }) => uid));
    for (const uid of cache.keys()) if (!present.has(uid)) cache.delete(uid);
    return new Releases(api, cache, secrets);
  }

  /** Lists the releases that Keelson has installed, with the one that it installed last first. */
  get managed(): ReleaseName[] {
    const newestFirst = this.secrets
      .filter((secret) => secret.labels?.[labels.inputs])
      .sort((a, b) => Date.parse(b.creationTimestamp ?? "") - Date.parse(a.creationTimestamp ?? ""))
      .map(({ namespace = "", labels: own }) => ({ namespace, name: own?.name ?? "" }));
    const isOldest = (release: ReleaseName, index: number): boolean =>
      newestFirst.findLastIndex(({ namespace, name }) => namespace === release.namespace && name === release.name) ===
      index;
    return newestFirst.filter(isOldest);
  }

  /** The oldest revision is first. */
  async historyOf({ namespace, name }: ReleaseName): Promise<Revision[]> {
    const history: Revision[] = [];
    for (const listed of this.secrets.filter((each) => each.namespace === namespace && each.labels?.name === name)) {
      let known = this.cache.get(listed.uid);
      if (!known || known.resourceVersion !== listed.resourceVersion) {
        const secret = await this.api.get<Stored<Secret>>(secretPath(namespace, listed.name));
        if (!secret) throw new KubernetesError(409, `the release ${name} changed while it was being read`);
        known = { resourceVersion: secret.metadata.resourceVersion, revision: await revisionOf(secret) };
        this.cache.set(listed.uid, known);
      }
      history.push(known.revision);
    }
    return history.sort((a, b) => a.number - b.number);
  }

  /** Helm refuses to touch a release that is pending, and has no command that ends that without a rollback. */
  async markInterrupted({ namespace, name }: ReleaseName, number: number): Promise<void> {
    const path = secretPath(namespace, `sh.helm.release.v1.${name}.v${number}`);
    const secret = await this.api.get<Stored<Secret>>(path);
    const record = secret && decode(secret);
    if (!secret || !record?.info.status.startsWith("pending-")) return;
    const info = { ...record.info, status: "failed", description: "Interrupted" };
    await this.api.patch(path, {
      metadata: {
        resourceVersion: secret.metadata.resourceVersion,
        labels: { status: "failed", [labels.interrupted]: `${number}` },
      },
      data: { release: encode({ ...record, info }) },
    });
  }
}
