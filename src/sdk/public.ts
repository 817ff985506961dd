/** `keelson/sdk`. All of it is supported for good, so it is less than the built-in charms have. */
export { type Charm, type Context, defineCharm } from "./charm.ts";
export type { Host, ServiceSpec } from "./host.ts";
export { defineInterface } from "./interface.ts";
export { option } from "./options.ts";
export { active, blocked, maintenance, type Status, terminated, waiting } from "./status.ts";
export type { WorkloadSpec } from "./workload.ts";
