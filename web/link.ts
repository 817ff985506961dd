/** The page's one connection to the controller. The cookie logs it in, and it is made again when it ends. */
import { useEffect, useState, useSyncExternalStore } from "react";
import { describeError, KeelsonError } from "../src/basics/errors.ts";
import { RpcClient } from "../src/rpc/client.ts";
import type { UserSummary } from "../src/rpc/user-methods.ts";

export interface Link {
  /** While it is `stale` the controller does not answer, whether or not the connection is still open. */
  readonly state: "connecting" | "live" | "stale" | "refused";
  readonly client?: RpcClient;
  readonly user?: UserSummary;
  /** When the controller last answered, once it has stopped doing so. */
  readonly heardAt?: number;
  /** The other controllers that could take over, as `host:port`. */
  readonly standbys?: readonly string[];
  /** The user has asked to sign out, and the controller has yet to end the session. */
  readonly isSigningOut?: boolean;
}

const pingInterval = 1500;
/** A busy controller may be this late, so the page only says that it is stale. It hangs up much later. */
const staleAfter = 3000;
const hangUpAfter = 20_000;

let link: Link = { state: "connecting" };
let heardAt: number | undefined;
const listeners = new Set<() => void>();

function update(change: Partial<Link>): void {
  link = { ...link, ...change };
  for (const listener of listeners) listener();
}

export const pause = (milliseconds: number): Promise<void> =>
  new Promise((resolve) => setTimeout(resolve, milliseconds));

/** A controller that is paused, or a network that is gone, leaves a connection open. Only a late answer shows it. */
async function promptly<T>(answer: Promise<T>, hangUp: () => void): Promise<T> {
  const timers = [setTimeout(() => update({ state: "stale", heardAt }), staleAfter), setTimeout(hangUp, hangUpAfter)];
  try {
    const value = await answer;
    heardAt = Date.now();
    return value;
  } finally {
    for (const timer of timers) clearTimeout(timer);
  }
}

async function clientOf(socket: WebSocket): Promise<RpcClient> {
  await new Promise((resolve, reject) => Object.assign(socket, { onopen: resolve, onclose: reject }));
  return new RpcClient({
    send: (message) => socket.send(message),
    close: () => socket.close(),
    listen: (onMessage, onclose) =>
      Object.assign(socket, { onmessage: ({ data }: MessageEvent) => onMessage(data), onclose }),
  });
}

/** Returns when its one connection has ended. */
async function attend(socket: WebSocket): Promise<void> {
  const client = await promptly(clientOf(socket), () => socket.close());
  const hangUp = (): void => client.close();
  const ended = new Promise((resolve) => client.closed.addEventListener("abort", resolve));
  const { servers } = await promptly(client.call("Admin.Login", { "auth-tag": "", credentials: "" }), hangUp);
  const addresses = servers.flat().map(({ value, port }) => `${value}:${port}`);
  const standbys = addresses.length > 1 ? addresses.filter((address) => address !== location.host) : [];
  update({ state: "live", client, standbys, user: await promptly(client.call("Users.Me", {}), hangUp) });
  if (link.isSigningOut) signOut();
  while (!client.closed.aborted) {
    await Promise.race([pause(pingInterval), ended]);
    // Any call would do as a ping. This one also keeps up with the user's access.
    const user = await promptly(client.call("Users.Me", {}), hangUp);
    if (link.state !== "live" || JSON.stringify(user) !== JSON.stringify(link.user)) update({ state: "live", user });
  }
}

export async function stayConnected(): Promise<void> {
  for (; ; await pause(1000)) {
    const socket = new WebSocket(`wss://${location.host}/api`);
    const failure = await attend(socket).catch((error: unknown) => error);
    link.client?.close();
    socket.close();
    // A session whose access has changed is ended too, so only a refused login means that it is over.
    if (!link.client && failure instanceof KeelsonError && failure.code === "unauthorized")
      return update({ state: "refused", user: undefined, isSigningOut: false });
    update({ state: "stale", client: undefined, heardAt });
  }
}

/** Only the controller can end the session, so if it is away this is done as soon as it is back. */
export function signOut(): void {
  const { client } = link;
  update({ isSigningOut: true });
  void client
    ?.call("Users.Logout", {})
    // Whether the logout worked shows in the next login.
    .catch(() => undefined)
    .then(() => client.close());
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export const useLink = (): Link => useSyncExternalStore(subscribe, () => link);

export type Follow<T> = (client: RpcClient) => AsyncGenerator<T>;

const retryInterval = 3000;

/** Returns the latest value that `follow` has given. It starts again with each connection and after each error, and keeps what it had meanwhile. */
export function useFeed<T>(follow: Follow<T>): { value?: T; error?: string } {
  const { client } = useLink();
  const [feed, setFeed] = useState<{ value?: T; error?: string }>({});
  useEffect(() => {
    if (!client) return;
    let isWanted = true;
    const isOver = (): boolean => !isWanted || client.closed.aborted;
    const run = async (): Promise<void> => {
      for (; !isOver(); await pause(retryInterval)) {
        try {
          for await (const value of follow(client)) {
            if (isOver()) return;
            setFeed({ value });
          }
        } catch (error) {
          if (!isOver()) setFeed(({ value }) => ({ value, error: describeError(error) }));
        }
      }
    };
    void run();
    return () => {
      isWanted = false;
    };
  }, [client, follow]);
  return feed;
}
