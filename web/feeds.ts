/** What the page follows, through the same calls as `status --watch`, `events --follow` and `logs --follow`. */

import { KeelsonError } from "../src/basics/errors.ts";
import type { ClusterEvent } from "../src/model/state/entities.ts";
import { unpackReply } from "../src/model/status/packing.ts";
import type { ClusterGlance, ClusterStatus } from "../src/model/status/status.ts";
import type { RpcClient } from "../src/rpc/client.ts";
import type { LogLine } from "../src/rpc/cluster-methods.ts";
import { type Follow, pause } from "./link.ts";

const kept = { events: 10_000, lines: 1000 } as const;
const waiting = new WeakMap<RpcClient, Map<string, Promise<unknown>>>();

/** A call that waits cannot be withdrawn, and a connection may have only so many. A view that is opened again takes over its old one. */
function shared<T>(client: RpcClient, key: string, call: () => Promise<T>): Promise<T> {
  const calls = waiting.get(client) ?? new Map<string, Promise<unknown>>();
  const pending = calls.get(key) ?? call().finally(() => calls.delete(key));
  waiting.set(client, calls.set(key, pending));
  return pending as Promise<T>;
}

export const overview: Follow<readonly ClusterGlance[]> = async function* (client) {
  for (let after: string | undefined; ; ) {
    const { stamp, clusters } = await shared(client, `overview ${after}`, () =>
      client.call("Clusters.Overview", { after }),
    );
    after = stamp;
    yield clusters;
  }
};

/** A cluster that is not the reader's is `absent` too. */
export type Sighting = ClusterStatus | "absent" | "removed";

async function* whileItLasts(client: RpcClient, cluster: string): AsyncGenerator<ClusterStatus> {
  for (let after: string | undefined; ; ) {
    const { stamp, status } = await shared(client, `status ${cluster} ${after}`, () =>
      client.call("Clusters.Status", { cluster, after, packed: true }).then(unpackReply),
    );
    if (!status) return;
    after = stamp;
    yield status;
  }
}

/** Follows whichever cluster has the name, so it waits for one to be made, and for the next after that has gone. */
export function statusOf(cluster: string): Follow<Sighting> {
  let wasSeen = false;
  return async function* (client) {
    for (; ; await pause(250)) {
      try {
        for await (const status of whileItLasts(client, cluster)) {
          wasSeen = true;
          yield status;
        }
      } catch (error) {
        if (!(error instanceof KeelsonError && error.code === "not-found")) throw error;
      }
      for await (const clusters of overview(client)) {
        if (clusters.some(({ name }) => name === cluster)) break;
        yield wasSeen ? "removed" : "absent";
      }
    }
  };
}

export const eventsOf = (cluster: string): Follow<readonly ClusterEvent[]> =>
  async function* (client) {
    for (let all: ClusterEvent[] = []; ; await pause(250)) {
      const after = all.at(-1)?.id;
      const query = { cluster, after, limit: kept.events, wait: after !== undefined };
      const { events } = await shared(client, `events ${cluster} ${after}`, () =>
        client.call("Clusters.Events", query),
      );
      all = [...all, ...events].slice(-kept.events);
      yield all;
    }
  };

export const logsOf = (
  cluster: string,
  target: string,
): Follow<{ lines: readonly LogLine[]; unreachable: readonly string[] }> =>
  async function* (client) {
    let lines: LogLine[] = [];
    let cursors: Record<string, string> = {};
    while (true) {
      const reply = await client.call("Machines.Logs", { cluster, target, cursors, lines: 200 });
      lines = [...lines, ...reply.lines].slice(-kept.lines);
      cursors = reply.cursors;
      yield { lines, unreachable: reply.unreachable };
      await pause(2000);
    }
  };
