/** What both sides of `kube-control` speak of. */
import { sha256 } from "../../sdk/index.ts";

export interface Dns {
  readonly address: string;
  readonly domain: string;
  readonly port: number;
}

export interface Tokens {
  readonly kubelet: string;
  readonly proxy: string;
  readonly client: string;
  /** Tells one set from the next. */
  readonly serial: number;
  /** The rotation that made them. */
  readonly epoch: number;
}

/**
 * The token of a further identity of a worker's. It follows from all three of the others, so it is replaced and revoked
 * with them, and a service that holds any one of the four can work out no other.
 */
export const derivedToken = ({ kubelet, proxy, client }: Tokens, identity: string): string =>
  sha256(JSON.stringify([kubelet, proxy, client, identity]));

export const nodeGroup = "system:nodes";
export const nodeUser = (nodeName: string): string => `system:node:${nodeName}`;
