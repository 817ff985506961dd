/** The migration to format 5, which records what the clusters of earlier formats run. It is never edited. */
import type { Database } from "./database.ts";
import type { Keyring } from "./keyring.ts";
import { checkKey } from "./rows.ts";

/** Every earlier Kubernetes cluster has these, whatever its own version. */
const common = { etcd: "3.4.16", coredns: "1.8.4", containerd: "host", runc: "host", cni: "host", pause: "1" };

interface EarlierCluster {
  readonly spec: { readonly version?: string };
  readonly readyVersion?: string;
}

/** A cluster that is between two versions has begun the step only if the programs of the second were fetched. */
function recordOf(version: string, readyVersion: string | undefined, isFetched: boolean): object {
  const wanted = { kubernetes: version, ...common };
  if (!readyVersion || readyVersion === version) return { running: wanted, ahead: [] };
  const ready = { kubernetes: readyVersion, ...common };
  if (!isFetched) return { running: ready, ahead: [wanted] };
  return { running: wanted, previous: ready, ahead: [], snapshot: `before-${version}` };
}

export async function recordComponents(transaction: Database, keyring: Keyring): Promise<void> {
  await checkKey(transaction, keyring);
  const entities = transaction.selectFrom("entities").selectAll();
  for (const { cluster, body } of await entities.where("kind", "=", "cluster").execute()) {
    const place = `${cluster}/cluster/`;
    const earlier: EarlierCluster = JSON.parse(keyring.open(body, place));
    const { version } = earlier.spec;
    // Swarms and existing clusters have no version.
    if (!version) continue;
    const apiServer = await entities
      .where((row) => row.and({ cluster, kind: "artifact", id: `kube-apiserver@${version}` }))
      .executeTakeFirst();
    const isFetched = apiServer?.body.includes('"sha256"') ?? false;
    const components = recordOf(version, earlier.readyVersion, isFetched);
    await transaction
      .updateTable("entities")
      .set({ body: keyring.seal(JSON.stringify({ ...earlier, components }), place) })
      .where((row) => row.and({ cluster, kind: "cluster", id: "" }))
      .execute();
  }
}
