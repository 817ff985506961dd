/** What both sides of `kube-control` speak of. */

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

export const nodeGroup = "system:nodes";
export const nodeUser = (nodeName: string): string => `system:node:${nodeName}`;
