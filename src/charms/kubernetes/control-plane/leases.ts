import type { Lease, LeaseSpec } from "kubernetes-types/coordination/v1.js";
import type { Kubernetes } from "../../../clients/kubernetes/client.ts";
import type { Context } from "../../../sdk/index.ts";

export interface IdleManager {
  readonly name: string;
  /** What its Lease says. */
  readonly reason: string;
}

export const leasesPath = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
export const managers = ["kube-controller-manager", "kube-scheduler"];

/**
 * The first of the controller manager and the scheduler that has not been seen at work since `occasion` last changed
 * for this `topic`. One that has restarted answers its health check, and yet does nothing for the 15 s until the old
 * lease runs out. Only a renewal shows that a holder is alive, and seeing one needs no agreement between clocks.
 */
export async function idleManager(
  memory: Context["memory"],
  api: Kubernetes,
  topic: string,
  occasion: string,
): Promise<IdleManager | undefined> {
  let idle: IdleManager | undefined;
  for (const name of managers) {
    const key = `lease:${topic}:${name}`;
    const seen = memory.get(key) as { occasion: string; lease: LeaseSpec; renewed: boolean } | undefined;
    const earlier = seen?.occasion === occasion ? seen : undefined;
    if (earlier?.renewed) continue;
    const lease = (await api.get<Lease>(`${leasesPath}/${name}`))?.spec ?? {};
    const renewed =
      !!earlier && lease.holderIdentity === earlier.lease.holderIdentity && lease.renewTime !== earlier.lease.renewTime;
    memory.set(key, { occasion, lease, renewed });
    // A holder is named by its host, and by an id that is new at each start.
    const holder = lease.holderIdentity?.split("_")[0];
    if (!renewed)
      idle ??= {
        name,
        reason: holder ? `${holder} holds its lease, and has yet to renew it` : "nobody holds its lease",
      };
  }
  return idle;
}
