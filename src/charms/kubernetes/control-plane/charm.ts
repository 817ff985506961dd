import { Kubernetes } from "../../../clients/kubernetes/client.ts";
import { apiPort, localApiServer } from "../../../clients/kubernetes/kubeconfig.ts";
import {
  active,
  allDone,
  attempt,
  type Charm,
  defineCharm,
  maintenance,
  type Status,
  terminated,
  timedOut,
} from "../../../sdk/index.ts";
import { vacate } from "../../machine/disruption.ts";
import { carryOutReboot } from "../../machine/reboot.ts";
import { hasStoodDown } from "../../machine/restore.ts";
import { type Duty, dutyGroup, identitiesOf, optionsOfDuties } from "../node/duty.ts";
import type { AddonCallers } from "./access/audit-policy.ts";
import { type ControlPlaneContext, endpoints, options } from "./definition.ts";
import { lead } from "./leader/lead.ts";
import { accessAs } from "./pass/access.ts";
import { finishStart, serveApi } from "./pass/api.ts";
import { keepBooks } from "./pass/books.ts";
import { leaderOf, serveNode, serveRest } from "./pass/managers-and-node.ts";
import { isFirstStart, noteNodeStarted, StillStarting } from "./pass/new-cluster.ts";
import { followRestore } from "./restore.ts";
import { surveyCluster } from "./survey.ts";
import { sendUpstreams } from "./upstreams.ts";

async function reconcile(
  context: ControlPlaneContext,
  duties: readonly Duty[],
  callers: AddonCallers,
): Promise<Status> {
  const { endpoints, host, unit } = context;
  const { ownData } = endpoints.peers.relation;
  const { dns } = endpoints["dns-provider"];
  if (dns) endpoints["kube-control"].sendDns(dns);
  sendUpstreams(context);
  const { hashesPath, isBatching } = await keepBooks(context, duties);
  await followRestore(context);
  // A new cluster's kubelets need no roles, so they start while its first API server is still making those.
  const early = isFirstStart(context);
  const apiObstacle = await attempt(() => serveApi(context, callers, hashesPath, early));
  if (apiObstacle instanceof StillStarting) {
    await context.flush();
    const admin = await accessAs(host, "admin");
    const node = await attempt(() => serveNode(context, duties, context.config.version, admin, false));
    // A node that has started waits for the API server, which is the leader's to run.
    if (node?.status.on === endpoints.peers.name) noteNodeStarted(context);
    throw apiObstacle;
  }
  // A leader whose own API server is down does its work through another's.
  const standIn =
    apiObstacle &&
    endpoints.peers.peers.find(
      ({ lost, life, data }) =>
        !lost && life === "alive" && data["api-version"] && hasStoodDown(data, context.cluster.generation),
    );
  if (apiObstacle && !standIn && !ownData["api-version"]) throw apiObstacle;
  const server = standIn ? `https://${standIn.address}:${apiPort}` : localApiServer;

  // A server that hangs, as one with no etcd does, would cost each of the leader's steps a timeout.
  const isHanging = !standIn && apiObstacle?.status.detail?.some((line) => line.endsWith(`no answer, ${timedOut}`));

  const client = await accessAs(host, "admin");
  // The leader works even while it waits for its own turn, since whoever has the turn may need a drain.
  const leading = attempt(async () => {
    try {
      if (unit.leader && !isHanging) await lead(context, new Kubernetes(host, { ...client, server }), duties);
    } finally {
      await context.flush();
    }
  });
  // A machine whose API server fails may be rebooted for just that reason.
  const running = apiObstacle
    ? attempt(() => carryOutReboot(context, leaderOf(context))).then((rebooting) => rebooting ?? apiObstacle)
    : attempt(() =>
        serveRest(
          context,
          duties,
          client,
          leading,
          early ? () => finishStart(context, callers, hashesPath, client) : undefined,
        ),
      );
  const [own, leadership] = await allDone([running, leading]);
  if (own?.status.healthy && leadership) throw leadership.soonerThan(own.status.retryIn);
  if (own && leadership?.status.kind !== "blocked")
    throw own.soonerThan(leadership?.status.retryIn ?? (isBatching ? 1000 : undefined));
  return leadership?.status ?? (isBatching ? maintenance("gathering new nodes' routes", { retryIn: 1000 }) : active());
}

async function remove(context: ControlPlaneContext, duties: readonly Duty[]): Promise<Status> {
  const { config, endpoints, host } = context;
  await keepBooks(context, duties);
  await followRestore(context);
  if (endpoints.peers.relation.ownData["api-version"])
    vacate(host, leaderOf(context), "leave", config["drain-timeout"]);
  for (const service of ["kubelet", "kube-controller-manager", "kube-scheduler", "kube-apiserver"])
    await host.removeService(service);
  return terminated();
}

/** `duties` are the add-ons' parts in the leader's pass and in each node's. */
export function defineControlPlane(duties: readonly Duty[], secretWatchers: AddonCallers["secretWatchers"]): Charm {
  const callers = { groups: identitiesOf(duties).map(dutyGroup), secretWatchers };
  return defineCharm({
    name: "kubernetes-control-plane",
    options: { ...options, ...optionsOfDuties(duties) },
    endpoints,
    reconcile: (context) => reconcile(context, duties, callers),
    remove: (context) => remove(context, duties),
    async survey({ cluster, host }) {
      return surveyCluster(new Kubernetes(host, await accessAs(host, "admin")), cluster.name, duties);
    },
  });
}
