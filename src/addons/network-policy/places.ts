/** What the duty on a node and the enforcer there agree on. */

/** The name of the enforcer's service, and of its bundle. */
export const enforcerName = "keelson-network-policy";

export const configDirectory = "/etc/keelson/network-policy";
/** It holds an `Access`. The enforcer reads it for each request, so new credentials need no restart. */
export const accessPath = `${configDirectory}/access.json`;
/** The rules that admit no pod. */
export const closedPath = `${configDirectory}/closed.nft`;

/** What is here outlasts the enforcer's process. It goes with a reboot, as the rules and the pods' addresses do. */
export const stateDirectory = "/run/keelson/network-policy";
/** The rules that are in force. */
export const rulesName = "rules.nft";
export const healthSocket = `${stateDirectory}/health.sock`;

/** The body of the health socket's answer to `/readyz`, when that is not 200. */
export interface Trouble {
  readonly with: "api" | "kernel";
  readonly cause: string;
}
