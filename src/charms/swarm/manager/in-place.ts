/**
 * A manager's part in a restore in place. All leave the swarm, the founder starts it again from the snapshot, and the rest
 * join afresh, as they do when they have lost their data. The workers stay in it, with their tasks.
 */
import { apiPort } from "../../../clients/docker/objects.ts";
import { replacedByRestore } from "../../../interfaces/swarm.ts";
import { type Host, maintenance, NotReady } from "../../../sdk/index.ts";
import {
  answerCheck,
  awaitLoading,
  hasStoodDown,
  isFounder,
  restoreArtifact,
  standDown,
  stillServing,
  type Verdict,
} from "../../machine/restore.ts";
import { announce, leave, membershipOf } from "../node/node.ts";
import { swarmState } from "../node/state.ts";
import { withdrawApi } from "./api-proxy.ts";
import type { ManagerContext } from "./definition.ts";
import { apiAt, reachSwarm } from "./quorum.ts";
import { addressInBackup, removeOldManager, restore } from "./restore.ts";
import { guardStart } from "./start-guard.ts";

async function check(host: Host, archive: string): Promise<Verdict> {
  const { stdout: names } = await host.run(["tar", "--list", "--gzip", `--file=${archive}`], { timeout: 600_000 });
  if (!/^raft\/.*\.wal$/m.test(names)) return { refusal: "it holds no log of a swarm" };
  const extract = ["tar", "--extract", "--gzip", "--to-stdout", `--file=${archive}`];
  const { stdout: key } = await host.run([...extract, "certificates/swarm-node.key"]);
  if (key.includes("ENCRYPTED")) return { refusal: "the swarm had autolock on" };
  return { isAtHome: (await addressInBackup(host, archive)) === host.address };
}

/** A daemon that is still in the swarm may write a file again after it has been moved. The first copy is the one to keep. */
async function setAside({ cluster, host, log }: ManagerContext): Promise<void> {
  const target = `${swarmState}.replaced-${cluster.generation}`;
  const kept = host.list(target);
  const paths = host.list(swarmState).flatMap((name) => (kept.includes(name) ? [] : `${swarmState}/${name}`));
  if (paths.length === 0) return;
  await host.run(["mkdir", "--parents", "--mode=700", target]);
  await host.run(["mv", `--target-directory=${target}`, ...paths]);
  log.event(`moved the swarm's former state to ${target}, where it stays until you delete it`);
}

async function stop(context: ManagerContext): Promise<void> {
  const { peers } = context.endpoints;
  await withdrawApi(context);
  await removeOldManager(context.host);
  await setAside(context);
  await leave(context);
  await guardStart(context);
  if (peers.nodeId) peers.declareUnfit(replacedByRestore);
}

async function assureOthersStopped(context: ManagerContext): Promise<void> {
  const { cluster, config, endpoints } = context;
  const unheard = endpoints.peers.relation.members.filter(({ data }) => !hasStoodDown(data, cluster.generation));
  const answers = await Promise.all(
    unheard.map(async ({ address }) => {
      const api = await apiAt(context, `${config.tls ? "https" : "http"}://${address}:${apiPort}`);
      return reachSwarm(context, [api]).catch(() => undefined);
    }),
  );
  const serving = unheard.filter((_, index) => answers[index]).map(({ nodeName }) => nodeName);
  if (serving.length > 0) throw stillServing(serving, "docker");
}

async function load(context: ManagerContext): Promise<never> {
  const { peers } = context.endpoints;
  if ((await membershipOf(context)).LocalNodeState === "inactive") {
    await assureOthersStopped(context);
    await restore(context, restoreArtifact);
  }
  await announce(context, peers, await membershipOf(context));
  throw new NotReady(maintenance("loaded the snapshot", { retryIn: 0 }));
}

/** Throws `NotReady` for as long as a restore keeps this manager from its usual work. */
export async function followRestore(context: ManagerContext): Promise<void> {
  const { peers } = context.endpoints;
  await standDown(context, peers.relation, () => stop(context));
  await answerCheck(context, peers.relation, (archive) => check(context.host, archive));
  if (isFounder(context) && peers.unfit) {
    // The founder becomes the node that the snapshot was taken on, or a new one.
    peers.announce(undefined);
    peers.declareUnfit(undefined);
    throw new NotReady(maintenance("loading the snapshot", { retryIn: 0 }));
  }
  if (isFounder(context) && !peers.nodeId) await load(context);
  awaitLoading(context);
}
