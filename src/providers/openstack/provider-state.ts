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

/** What is chosen before the cluster's first stack is made, and never changes. */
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

interface ProviderState {
  recall(key: string): string | undefined;
}

function recall<T>(state: ProviderState, key: string): T | undefined {
  const text = state.recall(key);
  return text === undefined ? undefined : (JSON.parse(text) as T);
}

export const foundationKey = "foundation";
/** The key of a group's stack. The cluster's own stack goes by the empty name. */
export const stackKey = (group: string): string => `stack/${group}`;

export const loginOf = (state: ProviderState): CloudLogin | undefined => recall(state, cloudLoginMemo);
export const foundationOf = (state: ProviderState): Foundation | undefined => recall(state, foundationKey);
export const stackRecordOf = (state: ProviderState, group: string): StackRecord | undefined =>
  recall(state, stackKey(group));
