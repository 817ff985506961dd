import type { Dispatcher, RequestInit, Response } from "undici";

export interface Trust {
  /** The authority to trust in place of the usual ones, as PEM. */
  readonly ca?: string;
  readonly verify?: boolean;
}

const dispatchers = new Map<string, Dispatcher>();

/**
 * Fetches through `HTTPS_PROXY` and its kin, which Node's own `fetch` ignores. The library is loaded late, since most
 * commands call nothing outside.
 */
export async function fetchOutside(
  url: string,
  init: RequestInit,
  { ca, verify = true }: Trust = {},
): Promise<Response> {
  const { EnvHttpProxyAgent, fetch } = (await import("undici")).default;
  const key = `${verify} ${ca}`;
  const tls = { ca, rejectUnauthorized: verify };
  const dispatcher = dispatchers.get(key) ?? new EnvHttpProxyAgent({ connect: tls, requestTls: tls });
  dispatchers.set(key, dispatcher);
  return fetch(url, { ...init, dispatcher });
}
