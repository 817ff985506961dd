/** A cluster for the tests of backups, whose machines are shell scripts and whose home is a directory. */
import { spawn } from "node:child_process";
import { Snapshot } from "../../src/model/state/state.ts";
import { Keyring } from "../../src/store/keyring.ts";
import { silentLogger } from "../../src/system/logger.ts";

/** Each member has its unit's status, and the script that stands for its etcd. With none, a command runs as it is. */
export function fakeMembers(directory, ...members) {
  const state = new Snapshot();
  const nodeGroups = { control: { role: "control-plane" } };
  const spec = { name: "demo", engine: "kubernetes", provider: { type: "local" }, nodeGroups };
  const cluster = { uuid: "1a2b3c4d-uuid", name: "demo", life: "alive", createdAt: 0, spec, sequences: {} };
  const put = (kind, id, value) => state.apply([{ kind, id, value }]);
  put("cluster", "", cluster);
  put("authority", "kubernetes", { certificate: "certificate", key: "the first key" });
  const ends = [{ application: "control", endpoint: "peers", role: "peer" }];
  put("relation", "0", { id: "0", interface: "peers", life: "alive", ends });
  const units = members.map(([status, script], number) => {
    const machine = `control-${number}`;
    const unit = { name: `etcd/${number}`, application: "etcd", machine, status, life: "alive" };
    put("machine", machine, { name: machine, node: {}, script });
    put("unit", unit.name, unit);
    return unit;
  });
  const local = {
    power: async () => "running",
    spawn: async (_, { script }, [program, ...args]) => (script ? spawn("sh", ["-c", script]) : spawn(program, args)),
  };
  const warnings = new Map();
  const look = () => ({ machines: [], platformReady: true, applications: [{ name: "etcd", units }] });
  const statuses = {
    awaitAgents: async () => undefined,
    look,
    mayBeReady: () => true,
    of: async () => look(),
    setWarning: (_, topic, text) => (text ? warnings.set(topic, text) : warnings.delete(topic)),
  };
  const clock = {
    time: 0,
    now: () => clock.time,
    after(_, callback) {
      const timer = setTimeout(callback, 1);
      return () => clearTimeout(timer);
    },
  };
  const deps = {
    clock,
    logger: silentLogger,
    keepsSnapshots: true,
    providers: { local },
    keyring: new Keyring(Buffer.alloc(32)),
    clusterFiles: { directoryOf: () => directory },
  };
  return { services: { deps, statuses }, state, put, clock, warnings };
}
