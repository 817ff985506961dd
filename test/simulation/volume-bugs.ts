/** Ways to take out what keeps a volume's data from being lost in silence, each with what the simulation then says. */
import { vi } from "vitest";
import { decodeVolumeOrders, encodeVolumeOrders } from "../../src/addons/local-storage/orders.ts";
import { Kubernetes } from "../../src/clients/kubernetes/client.ts";
import { KubeControlRequirer } from "../../src/interfaces/kube-control/requirer.ts";

/** Gives the charms of one world a context that `change` has altered. */
function alterContext(world, name, change) {
  const charm = world.charms.get(name);
  world.charms = new Map([
    ...world.charms,
    [name, { ...charm, reconcile: (context) => charm.reconcile(change(context)) }],
  ]);
}

/** Each `plant` takes a world that has not started. Its spies end with `vi.restoreAllMocks()`. */
export const volumeBugs = {
  /** It needs a worker's claim to be wiped, which is also what a restore does to it. */
  remadeDirectory: {
    name: "a node that makes a volume's directory again",
    failure: /was replaced by an empty copy/,
    plant() {
      const { ordersUnder } = KubeControlRequirer.prototype;
      vi.spyOn(KubeControlRequirer.prototype, "ordersUnder").mockImplementation(function (key) {
        const { make, keep, erase } = decodeVolumeOrders(ordersUnder.call(this, key));
        return encodeVolumeOrders({ make: [...make, ...Object.keys(keep)], keep, erase });
      });
      vi.spyOn(KubeControlRequirer.prototype, "lastReport").mockReturnValue({});
    },
  },

  /** It needs a machine that holds a user's claim to be removed. */
  protectedVolume: {
    name: "a volume that outlives its machine",
    failure: /is Bound, and its data is gone/,
    plant() {
      const { dropFinalizer } = Kubernetes.prototype;
      vi.spyOn(Kubernetes.prototype, "dropFinalizer").mockImplementation(function (path, own) {
        return dropFinalizer.call(this, path, own);
      });
    },
  },

  /** It needs a machine that holds a claim to be removed. */
  unlistedClaims: {
    name: "a plan that is not told of claims",
    failure: /was destroyed and never named/,
    plant(world) {
      for (const name of ["kubernetes-control-plane", "kubernetes-worker"])
        alterContext(world, name, (context) => ({ ...context, holds: () => undefined }));
      const charm = world.charms.get("kubernetes-control-plane");
      const { survey } = charm;
      charm.survey = async (context) => {
        const seen = await survey(context);
        return { ...seen, holdings: seen.holdings?.filter(({ kind }) => kind !== "claim") };
      };
    },
  },
};
