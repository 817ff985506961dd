/** How a hook finds a secret, and which revision it reads. */
import { idInUri } from "../../../basics/names.ts";
import type { Data } from "../../../model/state/entities.ts";
import type { SecretView } from "../../../model/views/view.ts";
import type { HookContext } from "../hook-context.ts";
import { manages } from "../secret-hooks.ts";
import { ToolError } from "./arguments.ts";
import { needed } from "./tool.ts";

export function idOf(uri: string | undefined): string {
  const id = idInUri(needed(uri, "secret URI"));
  if (!id) throw new ToolError(`secret URI "${uri}" not valid`, 2);
  return id;
}

/** A secret that the unit may not read looks the same as one that does not exist. */
export const notFound = (what: string): ToolError => new ToolError(`secret "${what}" not found`);

/** Returns the readable secrets that have a label here. The owner's labels come before those that a reader gave. */
function labelled({ secrets, tracked }: HookContext, label: string): string[] {
  const read = [...tracked].filter(([id, { content }]) => content || secrets.get(id));
  return [...secrets.owned(), ...read].filter(([, each]) => each.label === label).map(([id]) => id);
}

export function idByLabel(context: HookContext, label: string): string {
  const [id] = labelled(context, label);
  if (!id) throw notFound(label);
  return id;
}

/** A label that was left on a secret which has gone is free again. */
export function claimLabel(context: HookContext, id: string, label: string): void {
  const { tracked, secrets } = context;
  if (labelled(context, label).some((other) => other !== id && secrets.get(other)))
    throw new ToolError(`secret with label "${label}" already exists`);
  for (const [other, each] of tracked)
    if (other !== id && each.label === label) tracked.set(other, { ...each, label: undefined });
}

/** A label that the owner gives as it reads is the secret's own. The other units of its application cannot change that. */
function relabel(context: HookContext, id: string, secret: SecretView, label: string): string | undefined {
  const isOwn = context.secrets.owned().some(([own]) => own === id);
  if (isOwn && (secret.label === label || !manages(context.unit, secret))) return;
  claimLabel(context, id, label);
  if (!isOwn) return label;
  context.secrets.edit(id, () => ({ label }));
}

export interface Reading {
  readonly label?: string;
  readonly peeks: boolean;
  readonly refreshes: boolean;
}

/** Every unit, the owner too, stays on the revision that it first read until it refreshes. */
export function readContent(context: HookContext, id: string, { label, peeks, refreshes }: Reading): Data {
  const last = context.tracked.get(id);
  const secret = context.secrets.get(id);
  const stored = context.unit.secrets?.[id];
  if (!secret && !stored && last?.content) return last.content;
  if (!secret) throw notFound(id);
  const contentAt = (revision: number): Data => {
    // A unit keeps what it stays on, so an owner that removes a revision too soon does not break its readers.
    const content = secret.contents[revision] ?? (revision === last?.revision ? last.content : undefined);
    if (!content) throw notFound(`${id}/${revision}`);
    return content;
  };
  const ownLabel = (label && relabel(context, id, secret, label)) || last?.label;
  // A secret that this hook has made can still change before it is stored, so the unit stays on nothing yet.
  if (!stored) return contentAt(secret.revision);
  const revision = refreshes ? secret.revision : (last?.revision ?? stored.revision);
  const told = refreshes ? revision : (last?.told ?? revision);
  const content = contentAt(peeks ? secret.revision : revision);
  context.tracked.set(id, { revision, told, label: ownLabel, content: secret.contents[revision] ?? last?.content });
  return content;
}
