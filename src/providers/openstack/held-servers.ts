/**
 * Which servers a stack is to have. Heat deletes any that an update leaves out, and the store may have lost its last
 * commits, as when PostgreSQL fails over. So a server is left out only if the store knows it, and says that it may go.
 */
import * as z from "zod";
import { byName } from "../../basics/names.ts";
import type { Machine } from "../../model/state/entities.ts";
import type { ServerShape } from "../provider-traits.ts";

export type Server = Pick<Machine, "name" | "group" | "shape"> & {
  /** When the machine that it was made for was added. Older stacks do not say. */
  readonly createdAt?: number;
};

export const heldTemplateSchema = z.object({
  resources: z.record(z.string(), z.object({ type: z.string(), properties: z.record(z.string(), z.unknown()) })),
  outputs: z.object({ added: z.object({ value: z.record(z.string(), z.number()) }).optional() }),
});

const referenceSchema = z.object({ get_param: z.string() });

/** The servers of a stack, as it was last asked for. */
export function serversIn(
  template: z.output<typeof heldTemplateSchema>,
  parameters: Readonly<Record<string, unknown>>,
): Server[] {
  const servers = Object.entries(template.resources).filter(([, { type }]) => type === "server.yaml");
  return servers.map(([name, { properties }]) => {
    const read = (property: string): string => {
      const parameter = referenceSchema.safeParse(properties[property]).data?.get_param;
      return String((parameter ? parameters[parameter] : properties[property]) ?? "");
    };
    const shape: ServerShape = {
      flavor: read("flavor"),
      image: read("image"),
      volumeSize: Number(read("volume_size")) || undefined,
      volumeType: read("volume_type") || undefined,
      zone: read("availability_zone") || undefined,
    };
    return { name, group: name.replace(/-\d+$/, ""), shape, createdAt: template.outputs.added?.value[name] };
  });
}

export function forgottenAmong(held: readonly Server[], machines: readonly Machine[]): Server[] {
  return held.filter(({ name }) => !machines.some((machine) => machine.name === name));
}

function serverFor(machine: Machine, held: Server | undefined): Server | undefined {
  if (machine.life === "dead") return;
  // Its name has been given out again. The machine takes that server over as it is, since another shape would rebuild it.
  if (held?.createdAt !== undefined && held.createdAt !== machine.createdAt) return held;
  // A server that the cloud has refused is left out until the next `up`, or it would fail every change after it.
  return machine.architecture || !machine.fault?.permanent ? machine : undefined;
}

export function serversWanted(machines: readonly Machine[], held: readonly Server[]): Server[] {
  const byMachine = new Map(held.map((server) => [server.name, server]));
  const known = machines.flatMap((machine) => serverFor(machine, byMachine.get(machine.name)) ?? []);
  return [...known, ...forgottenAmong(held, machines)].sort((a, b) => byName(a.name, b.name));
}
