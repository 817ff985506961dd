/** Adds snapshots to the model of a swarm: the archive, `--force-new-cluster` on it, and the script before each start. */
import { hookPath } from "../../../src/charms/swarm/docker/start-hook.ts";
import { heldSettings, settingsFile } from "../../../src/charms/swarm/node/state.ts";
import { sha256 } from "../../../src/system/digest.ts";
import { certificateFile, logFile } from "../swarm/dockerd.ts";
import { answer, FakeSwarm } from "../swarm/swarm.ts";

const copyOf = ({ nodes, raft, services, configs, tasks, tokens, spec }) =>
  structuredClone({ nodes, raft, services, configs, tasks, tokens, spec });

/** The workers go on with the cluster's swarm, and the managers that are off have a copy of it as it was. */
function rewind(world, snapshot, daemon) {
  const { swarm } = world;
  const former = Object.assign(new FakeSwarm(world, swarm.id), copyOf(swarm), { createdAt: swarm.createdAt });
  const index = world.swarms.push(former) - 1;
  for (const { machine } of world.daemons.filter((other) => other !== daemon)) {
    const certificate = JSON.parse(machine.system.read(certificateFile) ?? "{}");
    if (certificate.role === "manager")
      machine.system.files.set(certificateFile, JSON.stringify({ ...certificate, swarm: index }));
  }
  Object.assign(swarm, copyOf(snapshot.state));
  swarm.shrinkTo(snapshot.nodeId);
  daemon.machine.system.files.set(settingsFile, JSON.stringify({ address: snapshot.address, JoinInProgress: false }));
  daemon.start();
  return answer();
}

function isBehindOthers(world, { system }) {
  const script = system.read(hookPath) ?? "";
  const own = Number(/-gt (\d+) /.exec(script)?.[1]);
  return [...script.matchAll(/tcp:\/\/([\d.]+):/g)]
    .map(([, address]) => world.daemonAt(address))
    .some((other) => other?.isInQuorum && Number(other.swarm.spec.Labels?.["keelson.io/generation"]) > own);
}

/** Takes the snapshot with this name on one manager, after which any manager can restore it. */
export function snapshotSwarm(world, name, machine) {
  const { nodeId, advertised: address } = world.daemonOn(machine);
  const snapshot = { nodeId, address, state: copyOf(world.swarm) };
  for (const daemon of world.daemons) {
    const { system } = daemon.machine;
    const [run, answerCall, start] = ["run", "answer", "start"].map((method) => daemon[method].bind(daemon));
    daemon.run = (command) => {
      if (command[0] !== "tar") return run(command);
      const archive = command.find((word) => word.startsWith("--file=")).slice("--file=".length);
      if (system.read(archive) !== sha256(name)) return { code: 2, stderr: "gzip: stdin: not in gzip format" };
      if (command.includes("--list")) return { stdout: "raft/wal-v3-encrypted/0.wal\n" };
      if (command.includes("--to-stdout")) return { stdout: JSON.stringify({ AdvertiseAddr: `${address}:2377` }) };
      system.files.set(certificateFile, JSON.stringify({ swarm: 0, node: nodeId, role: "manager" }));
      system.files.set(logFile, "whole");
    };
    daemon.answer = (request) =>
      request.body?.includes("ForceNewCluster") && !daemon.swarm
        ? rewind(world, snapshot, daemon)
        : answerCall(request);
    daemon.start = () => {
      if (isBehindOthers(world, daemon.machine) && system.files.delete(settingsFile))
        system.files.set(heldSettings, "");
      start();
    };
  }
}
