import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { withContent, withoutRevisions } from "../model/secrets/revisions.ts";
import type { Data, OwnedSecret } from "../model/state/entities.ts";
import type { Commit, SecretView, UnitView } from "../model/views/view.ts";

/** Values that only their owner, and those whom it names, can read. An id looks like `secret:<20 characters>`. */
export interface Secrets {
  /** The latest content, or nothing if this unit may not read it. */
  read(id: string): Data | undefined;
  /** Makes the secret with this label hold `content`, and returns its id. Only the leader keeps the application's. */
  keep(label: string, content: Data, owner?: "application" | "unit"): string;
  /** Lets the other side of a relation, or one unit there, read it for as long as the relation lasts. */
  grant(id: string, relation: { readonly id: string; readonly application: string }, unit?: string): void;
  /** Ends a grant. `reader` is an application or a unit. */
  revoke(id: string, reader: string): void;
  remove(id: string): void;
}

/** Juju's clients read an id as 12 bytes in base 32, so its last character holds only one bit. */
export const newSecretId = (): string => `${randomBytes(10).toString("hex").slice(1)}0`;

/** Juju's longer form also names the model. */
export const bareId = (uri: string): string => uri.split(/[:/]/).at(-1) ?? "";

/** A field that is undefined is not stored. */
const isSameWhenStored = (a: unknown, b: unknown): boolean =>
  a === b || isDeepStrictEqual(JSON.parse(JSON.stringify(a ?? null)), JSON.parse(JSON.stringify(b ?? null)));

function writtenPartOf(view: SecretView | undefined): OwnedSecret | undefined {
  if (!view) return;
  const { tracked: _, inUse: __, ...secret } = view;
  return secret;
}

/** A unit's secrets during one pass or hook, with what it has changed on top. */
export class SecretBook implements Secrets {
  private readonly held: Map<string, SecretView>;

  constructor(private readonly unit: UnitView) {
    this.held = new Map(Object.entries(unit.secrets ?? {}));
  }

  get(id: string): SecretView | undefined {
    return this.held.get(bareId(id));
  }

  owned(): [id: string, secret: SecretView][] {
    return [...this.held].filter(([, { owner }]) => owner === this.unit.name || owner === this.unit.application);
  }

  read(id: string): Data | undefined {
    const secret = this.get(id);
    return secret?.contents[secret.revision];
  }

  add(owner: "application" | "unit", content: Data, details: Pick<SecretView, "label"> = {}): string {
    const name = owner === "unit" ? this.unit.name : this.unit.application;
    this.mustOwn(name);
    const id = newSecretId();
    this.held.set(id, { owner: name, ...details, revision: 1, contents: { 1: content }, grants: {} });
    return id;
  }

  edit(id: string, change: (secret: SecretView) => Partial<SecretView>): void {
    const secret = this.get(id);
    if (!secret) throw new Error(`secret "${id}" not found`);
    this.mustOwn(secret.owner);
    this.held.set(bareId(id), { ...secret, ...change(secret) });
  }

  /** The same content makes no new revision, and one pass or hook makes at most one. */
  revise(id: string, content: Data): void {
    const storedRevision = this.unit.secrets?.[bareId(id)]?.revision ?? 0;
    this.edit(id, (secret) => {
      const { revision, inUse = [] } = secret;
      if (revision === storedRevision) return withContent(secret, content, inUse);
      return withContent(
        { ...withoutRevisions(secret, [revision]), revision: storedRevision, expiries: secret.expiries },
        content,
        inUse,
      );
    });
  }

  keep(label: string, content: Data, owner: "application" | "unit" = "application"): string {
    const name = owner === "unit" ? this.unit.name : this.unit.application;
    const [id] = this.owned().find(([, secret]) => secret.label === label && secret.owner === name) ?? [];
    if (id) this.revise(id, content);
    return `secret:${id ?? this.add(owner, content, { label })}`;
  }

  grant(id: string, relation: { readonly id: string; readonly application: string }, unit?: string): void {
    this.edit(id, ({ grants }) => ({ grants: { ...grants, [unit ?? relation.application]: relation.id } }));
  }

  revoke(id: string, reader: string): void {
    this.edit(id, ({ grants: { [reader]: _, ...grants } }) => ({ grants }));
  }

  remove(id: string): void {
    this.edit(id, () => ({}));
    this.held.delete(bareId(id));
  }

  writes(): Commit["secrets"] {
    const stored = new Map(Object.entries(this.unit.secrets ?? {}));
    const changed = [...new Set([...stored.keys(), ...this.held.keys()])]
      .filter((id) => !isSameWhenStored(stored.get(id), this.held.get(id)))
      .map((id) => ({ id, secret: writtenPartOf(this.held.get(id)) }));
    return changed.length > 0 ? changed : undefined;
  }

  private mustOwn(owner: string): void {
    if (owner === this.unit.name || (owner === this.unit.application && this.unit.term !== undefined)) return;
    throw new Error(owner === this.unit.application ? "this unit is not the leader" : "permission denied");
  }
}
