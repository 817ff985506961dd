/** What the provider remembers of a cluster. */
import * as z from "zod";
import { type CloudLogin, cloudLoginMemo } from "../../spec/cloud-login.ts";
import type { sharedSchema } from "./blueprint.ts";
import type { Observation } from "./template-definition.ts";

export const serversSchema = z.record(
  z.string(),
  z.object({
    id: z.string().min(1),
    address: z.string().min(1),
    floating_ip: z.string().nullable(),
    volume: z.string().nullable(),
  }),
);

/** Fixed before the first stack is made. */
export interface Foundation {
  readonly firstGroup: string;
  /** The project and region of the stacks. Credentials for any other would not find them. */
  readonly place: string;
  readonly privateKey: string;
  readonly publicKey: string;
}

/** What a stack reported when it was last complete. */
export interface StackRecord extends Observation {
  readonly id: string;
  readonly servers: z.output<typeof serversSchema>;
  readonly shared?: z.output<typeof sharedSchema>;
}

interface Memory {
  recall(key: string): string | undefined;
}

function recall<T>(memory: Memory, key: string): T | undefined {
  const text = memory.recall(key);
  return text === undefined ? undefined : (JSON.parse(text) as T);
}

export const foundationMemo = "foundation";
/** The cluster's own stack has no group. */
export const stackMemo = (group: string): string => `stack/${group}`;

export const loginOf = (memory: Memory): CloudLogin | undefined => recall(memory, cloudLoginMemo);
export const foundationOf = (memory: Memory): Foundation | undefined => recall(memory, foundationMemo);
export const stackRecordOf = (memory: Memory, group: string): StackRecord | undefined =>
  recall(memory, stackMemo(group));
