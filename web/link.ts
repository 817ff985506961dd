/** The page's one connection to the controller. The cookie logs it in, and it is made again when it ends. */
import { useEffect, useState, useSyncExternalStore } from "react";
import { describeError, KeelsonError } from "../src/model/errors.ts";
import { RpcClient } from "../src/rpc/client.ts";
import type { UserSummary } from "../src/rpc/user-methods.ts";

export interface Link {
  readonly state: "connecting" | "live" | "lost" | "refused";
  readonly client?: RpcClient;
  readonly user?: UserSummary;
}

let link: Link = { state: "connecting" };
const listeners = new Set<() => void>();

function set(next: Link): void {
  link = next;
  for (const listener of listeners) listener();
}

export const pause = (milliseconds: number): Promise<void> =>
  new Promise((resolve) => setTimeout(resolve, milliseconds));

async function dial(): Promise<RpcClient> {
  const socket = new WebSocket(`wss://${location.host}/api`);
  await new Promise((resolve, reject) => Object.assign(socket, { onopen: resolve, onerror: reject }));
  const client = new RpcClient({
    send: (message) => socket.send(message),
    close: () => socket.close(),
    listen: (onMessage, onclose) =>
      Object.assign(socket, { onmessage: ({ data }: MessageEvent) => onMessage(data), onclose }),
  });
  await client.call("Admin.Login", { "auth-tag": "", credentials: "" }).catch((error: unknown) => {
    client.close();
    throw error;
  });
  return client;
}

export async function stayConnected(): Promise<void> {
  for (; ; await pause(1000)) {
    try {
      const client = await dial();
      set({ state: "live", client, user: await client.call("Users.Me", {}) });
      await new Promise((resolve) => client.closed.addEventListener("abort", resolve));
    } catch (error) {
      if (error instanceof KeelsonError && error.code === "unauthorized") return set({ state: "refused" });
    }
    set({ state: "lost", user: link.user });
  }
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export const useLink = (): Link => useSyncExternalStore(subscribe, () => link);

export type Follow<T> = (client: RpcClient) => AsyncGenerator<T>;

/** The latest that `follow` has given. It starts again with each connection, and keeps what it had meanwhile. */
export function useFeed<T>(follow: Follow<T>): { value?: T; error?: string } {
  const { client } = useLink();
  const [feed, setFeed] = useState<{ value?: T; error?: string }>({});
  useEffect(() => {
    if (!client) return;
    let isWanted = true;
    const run = async (): Promise<void> => {
      for await (const value of follow(client)) {
        if (!isWanted) return;
        setFeed({ value });
      }
    };
    run().catch((error: unknown) => isWanted && !client.closed.aborted && setFeed({ error: describeError(error) }));
    return () => {
      isWanted = false;
    };
  }, [client, follow]);
  return feed;
}
