/** What the provider remembers of a cluster. */
import * as z from "zod";
import { overlaps, parseAddress } from "../../basics/cidr.ts";
import { type CloudLogin, cloudLoginMemo } from "../../spec/cloud-login.ts";
import type { MachineRef } from "../provider.ts";
import type { Observation } from "./template-definition.ts";

const notOfServers = ["0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16"];

/** Anyone in the project can rewrite a stack's outputs, and the controller connects to what they say. */
const address = z
  .string()
  .refine((text) => parseAddress(text) !== undefined && !notOfServers.some((range) => overlaps(range, `${text}/32`)));
const id = z.string().regex(/^\w[\w-]*$/);

export const serverSchema = z.object({
  id,
  address,
  floating_ip: address.nullable().default(null),
  volume: id.nullable().default(null),
});

/** What a machine's stack takes from the cluster's own. */
export const sharedSchema = z.object({
  network: z.string(),
  subnet: z.string().nullable(),
  security_group: id,
  master_security_group: id,
  balancer: z.array(address.nullable()),
  pool: z.string().nullable(),
});

export type Server = z.output<typeof serverSchema>;
export type Shared = z.output<typeof sharedSchema>;

/** What is chosen before the cluster's first stack is made, and never changes. */
export interface Foundation {
  /** The worker group that Magnum calls the default one. */
  readonly firstGroup: string;
  /** The project and region of the stacks. Credentials for any other would not find them. */
  readonly place: string;
  readonly privateKey: string;
  readonly publicKey: string;
}

/** What a stack reported when it was last complete. */
export interface StackRecord extends Observation {
  readonly id: string;
  readonly servers: Readonly<Record<string, Server>>;
  /** A combined stack did not report all of these. */
  readonly shared?: Partial<Shared>;
}

interface ProviderState {
  recall(key: string): string | undefined;
}

type Named = Pick<MachineRef, "name" | "group">;

export function recall<T>(state: ProviderState, key: string): T | undefined {
  const text = state.recall(key);
  return text === undefined ? undefined : (JSON.parse(text) as T);
}

export const foundationKey = "foundation";
/** The cluster's own stack goes by the empty name, and a further group's combined stack by that group's. */
export const stackKey = (group: string): string => `stack/${group}`;
export const machineKey = (machine: string): string => `machine/${machine}`;
/** The number of the server group in which a place is kept for the machine. */
export const serverGroupKey = (machine: string): string => `server-group/${machine}`;
/** A digest of the rules that the security groups were last given. */
export const openedRulesKey = "rules";
/** When each stack was asked for whose creation Heat has not been heard to accept or refuse. */
export const unansweredKey = "unanswered";

export const loginOf = (state: ProviderState): CloudLogin | undefined => recall(state, cloudLoginMemo);
export const foundationOf = (state: ProviderState): Foundation | undefined => recall(state, foundationKey);
export const stackRecordOf = (state: ProviderState, group: string): StackRecord | undefined =>
  recall(state, stackKey(group));

/** The keys of the records that may list a machine's server: its own stack's, and those of combined stacks. */
export const recordKeysOf = ({ name, group }: Named): string[] => [machineKey(name), stackKey(group), stackKey("")];

export function serverOf(state: ProviderState, machine: Named): Server | undefined {
  for (const key of recordKeysOf(machine)) {
    const server = recall<StackRecord>(state, key)?.servers[machine.name];
    if (server) return server;
  }
}

/** The address that a machine's stack gives for it: its floating IP, if it has one. */
export function reportedAddressOf(state: ProviderState, machine: Named): string | undefined {
  const observed = recall<StackRecord>(state, machineKey(machine.name))?.groups[machine.group]?.addresses[0];
  const server = serverOf(state, machine);
  return observed ?? (server?.floating_ip || server?.address);
}
