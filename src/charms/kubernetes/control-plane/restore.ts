/** A control plane's part in a restore in place. Its programs have cached the former state, so none of them runs through it. */
import { awaitLoading, standDown } from "../../machine/restore.ts";
import type { ControlPlaneContext } from "./definition.ts";

/** Throws `NotReady` until etcd has the restored data. The kubelet and its pods run on. */
export async function followRestore(context: ControlPlaneContext): Promise<void> {
  const { endpoints, host, memory } = context;
  await standDown(context, endpoints.peers.relation, async () => {
    for (const service of ["kube-apiserver", "kube-controller-manager", "kube-scheduler"])
      await host.removeService(service);
    // What it remembers as checked was checked in the former state.
    memory.clear();
  });
  awaitLoading(context);
}
