/**
 * The control plane's leader can give each node orders under a key, and a node reports back in its own relation data.
 * A worker's orders travel over `kube-control`, and a control plane's over its peer relation.
 */
import type { Data } from "../sdk/index.ts";

/** The node's side. */
export interface OrderChannel {
  ordersUnder(key: string): string | undefined;
  /** Returns the node's relation data as it was last committed. */
  lastReport(): Data;
  report(changes: Data): void;
}

/** The leader's side, for one node. */
export interface OrderRecipient {
  readonly report: Data;
  /** Returns the orders as they were last committed. */
  ordersUnder(key: string): string | undefined;
  /** Without any text, the orders are withdrawn. */
  order(key: string, text: string | undefined): void;
}
