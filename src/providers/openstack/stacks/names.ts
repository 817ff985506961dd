/** A stack's name and tags say what it is for, so one listing tells Keelson all that Heat holds of a cluster. */
import { sha256 } from "../../../system/digest.ts";
import type { ClusterRef } from "../../provider.ts";
import type { ServerShape } from "../../provider-traits.ts";
import type { StackSummary } from "../heat.ts";

export const tagOf = (uuid: string): string => `keelson-${uuid}`;

/** This tells the cluster's own stack from a combined one, which has the same name. */
export const sharedTag = "shared";

export const clusterStackName = ({ uuid, spec }: ClusterRef): string => `keelson-${spec.name}-${uuid.slice(0, 8)}`;

export function machineStackName(cluster: ClusterRef, machine: string): string {
  return `${clusterStackName(cluster)}.${machine}`;
}

/** The server group's number follows. */
export function serverGroupStackPrefix(cluster: ClusterRef, group: string): string {
  return `${clusterStackName(cluster)}.${group}.`;
}

/** What a machine's stack was made for. */
export interface Origin {
  /** When the machine was added, which tells it from another of the same name. */
  readonly createdAt?: number;
  readonly shape?: string;
  /** Which of its node group's server groups it is in. */
  readonly serverGroup?: number;
}

export function digestOf(shape: ServerShape): string {
  const given = Object.entries(shape).filter(([, value]) => value !== undefined);
  return sha256(JSON.stringify(given.sort(([a], [b]) => (a < b ? -1 : 1)))).slice(0, 16);
}

export function originTags({ createdAt, shape, serverGroup }: Origin): string[] {
  const values = { added: createdAt, shape, "server-group": serverGroup };
  return Object.entries(values).flatMap(([name, value]) => (value === undefined ? [] : `${name}=${value}`));
}

function originIn(tags: readonly string[]): Origin {
  const text = (name: string): string | undefined =>
    tags.find((tag) => tag.startsWith(`${name}=`))?.slice(name.length + 1);
  const number = (name: string): number | undefined => (text(name) === undefined ? undefined : Number(text(name)));
  return { createdAt: number("added"), shape: text("shape"), serverGroup: number("server-group") };
}

/**
 * Earlier releases made `combined` stacks, with a nested stack for each machine and for each `part`. One of them also
 * holds what the machines share, and its group is empty.
 */
export type Purpose =
  | { readonly kind: "cluster" }
  | { readonly kind: "server-group"; readonly group: string; readonly number: number }
  | ({ readonly kind: "machine"; readonly machine: string; readonly group: string } & Origin)
  | { readonly kind: "combined"; readonly group: string }
  | { readonly kind: "part"; readonly part: string };

export type HeldStack = StackSummary & Purpose;
export type Held<Kind extends Purpose["kind"]> = Extract<HeldStack, { kind: Kind }>;

export function ofKind<Kind extends Purpose["kind"]>(stacks: readonly HeldStack[], kind: Kind): Held<Kind>[] {
  return stacks.filter((stack): stack is Held<Kind> => stack.kind === kind);
}

const groupOfMachine = (name: string): string | undefined => /^(.+)-\d+$/.exec(name)?.[1];

/** Returns nothing for a stack that someone else has given the cluster's tag. */
export function purposeOf(cluster: ClusterRef, { stack_name, tags }: StackSummary): Purpose | undefined {
  const own = clusterStackName(cluster);
  if (stack_name === own) return tags.includes(sharedTag) ? { kind: "cluster" } : { kind: "combined", group: "" };
  const rest = stack_name.slice(own.length + 1);
  if (stack_name.startsWith(`${own}-`)) return { kind: "combined", group: rest };
  if (!stack_name.startsWith(`${own}.`)) return;
  const [, owner, number] = /^(.+)\.(\d+)$/.exec(rest) ?? [];
  if (owner) return { kind: "server-group", group: owner, number: Number(number) };
  const group = groupOfMachine(rest);
  return group ? { kind: "machine", machine: rest, group, ...originIn(tags) } : undefined;
}

/** Heat names a nested stack after its parent and its resource, and adds a random word. */
export function purposeWithin(parent: StackSummary, { stack_name }: StackSummary): Purpose {
  const resource = stack_name.slice(parent.stack_name.length + 1).replace(/-[^-]+$/, "");
  const group = groupOfMachine(resource);
  return group ? { kind: "machine", machine: resource, group, serverGroup: 0 } : { kind: "part", part: resource };
}
