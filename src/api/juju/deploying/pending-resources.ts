/** A client announces a resource, uploads its file if it has one, and then names it by its id in a deployment or a refresh. */
import { randomUUID } from "node:crypto";
import { KeelsonError } from "../../../basics/errors.ts";
import { quote } from "../../../basics/suggest.ts";
import type { Blob } from "../../../model/state/entities.ts";
import type { State } from "../../../model/state/state.ts";

export interface PendingResource {
  readonly application: string;
  readonly name: string;
  readonly isFromStore: boolean;
  /** Without this, one from Charmhub is the channel's. */
  readonly revision?: number;
  upload?: { readonly source: string; readonly blob: Blob };
}

const announced = new WeakMap<State, Map<string, PendingResource>>();
const mostRemembered = 1000;

export function announce(state: State, resource: PendingResource): string {
  const id = randomUUID();
  announced.set(state, new Map([...(announced.get(state) ?? []), [id, resource] as const].slice(-mostRemembered)));
  return id;
}

export function pendingAt(state: State, application: string, name: string, id: string): PendingResource {
  const resource = announced.get(state)?.get(id);
  if (resource?.application === application && resource.name === name) return resource;
  throw new KeelsonError("not-found", `pending resource ${quote(name)} of ${quote(application)} not found`);
}
