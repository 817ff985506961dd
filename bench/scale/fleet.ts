import { Agent } from "../../src/agent/agent.ts";
import { builtInCharms } from "../../src/engines/charms.ts";
import { generateKey } from "../../src/pki/keys.ts";
import type { RpcClient } from "../../src/rpc/client.ts";
import { agentPatience, type Credentials, dial } from "../../src/rpc/dial.ts";
import { systemClock } from "../../src/system/clock.ts";
import { silentLogger } from "../../src/system/logger.ts";
import { FakeContainerd } from "../../src/testing/fake-containerd.ts";
import { FakeSystem } from "../../src/testing/fake-system.ts";
import { addressOf } from "./addresses.ts";
import { InstantKubernetes } from "./kubernetes.ts";

export interface Tally {
  /** Changes to its view, and the size of the largest. */
  messages: number;
  largest: number;
  calls: number;
  connections: number;
  starts: number;
  writes: number;
}

export class Fleet {
  readonly kubernetes = new InstantKubernetes();
  private readonly machines = new Map<string, { system: FakeSystem; tally: Tally }>();

  /** Sizes are wanted only after `up`, and measuring them would take from its time. */
  private measuresSizes = false;

  constructor(private readonly onRegistered: (node: string) => void) {}

  start(name: string, credentials: Credentials): void {
    if (this.machines.has(name)) return;
    const system = new FakeSystem(systemClock);
    const address = addressOf(credentials);
    const tally = { messages: 0, largest: 0, calls: 0, connections: 0, starts: 0, writes: 0 };
    const containerd = new FakeContainerd();
    this.machines.set(name, { system, tally });
    system.generateKey = generateKey;
    system.systemd.onChange = (service) => {
      if (service === "etcd") system.files.set("/var/lib/etcd/data/member/wal/0.wal", "");
      this.kubernetes.onStart(name, address, service);
      if (service === "kubelet") this.onRegistered(name);
    };
    system.outside = {
      request: (request) => this.kubernetes.answer(request),
      stream: (request, onData) => this.kubernetes.watch(request, onData),
      lookup: () => ["10.96.0.1"],
      run(command) {
        const [, verb] = command;
        if (verb === "-json")
          return { stdout: JSON.stringify([{ ifname: "eth0", mtu: 1500, addr_info: [{ local: address }] }]) };
        return containerd.run(command);
      },
    };
    const connect = async (): Promise<RpcClient> => {
      tally.connections++;
      return this.counting(await dial(credentials, agentPatience), tally);
    };
    void new Agent({ system, connect, charms: builtInCharms, logger: silentLogger, random: Math.random }).run(
      new AbortController().signal,
    );
  }

  /** What has happened to each worker since the last time. */
  takeTallies(): Map<string, Tally> {
    this.measuresSizes = true;
    const tallies = new Map<string, Tally>();
    for (const [name, { system, tally }] of this.machines) {
      const starts = [...system.systemd.services.values()].reduce((sum, service) => sum + service.starts, 0);
      tallies.set(name, { ...tally, starts: starts - tally.starts, writes: system.writes - tally.writes });
      Object.assign(tally, { messages: 0, largest: 0, calls: 0, connections: 0, starts, writes: system.writes });
    }
    return tallies;
  }

  private counting(client: RpcClient, tally: Tally): RpcClient {
    const call = client.call.bind(client);
    client.call = async (method, params) => {
      tally.calls++;
      const result = await call(method, params);
      if (method === "MachineAgent.Next")
        Object.assign(tally, {
          messages: tally.messages + 1,
          largest: Math.max(tally.largest, this.measuresSizes ? JSON.stringify(result).length : 0),
        });
      return result;
    };
    return client;
  }
}
