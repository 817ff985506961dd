import { byName } from "../basics/names.ts";
import type { Config, Data, Life } from "../model/state/entities.ts";
import type { MemberView, RelationView, RelationWrites } from "../model/views/view.ts";

export interface Member extends MemberView {
  readonly name: string;
}

/** Values to merge into a bag. An empty or undefined one deletes its key. */
export type Changes = Readonly<Record<string, string | undefined>>;

type Pending = Map<string, string>;

function merge(pending: Pending, stored: Data, changes: Changes): Pending {
  for (const [key, value = ""] of Object.entries(changes)) {
    if ((stored[key] ?? "") === value) pending.delete(key);
    else pending.set(key, value);
  }
  return pending;
}

const dataOf = (pending: Pending): Data | undefined => (pending.size > 0 ? Object.fromEntries(pending) : undefined);

/**
 * One relation, as a unit sees it during a pass. Reads show what has been committed, so a secret that was made in this
 * pass is not used until it is safe in the store. Committing anything brings another pass.
 */
export class Relation {
  /** The application on the other side, and the options that it shares. */
  readonly application: string;
  readonly config: Config;
  readonly life: Life;
  /** The remote units that are planned, whether or not they have joined. */
  readonly goal: Readonly<Record<string, Life>>;
  /** The remote units that have joined, in order of name. */
  readonly members: readonly Member[];
  readonly departed: readonly { readonly name: string; readonly nodeName: string }[];
  readonly applicationData: Data;
  /** What the remote application has addressed to this unit. */
  readonly received: Data;
  readonly ownData: Data;
  readonly ownApplicationData: Data;

  private readonly pending = {
    unit: new Map<string, string>(),
    application: new Map<string, string>(),
    addressed: new Map<string, Pending>(),
    acknowledged: new Set<string>(),
  };

  constructor(
    readonly id: string,
    private readonly view: RelationView,
    private readonly leads: boolean,
  ) {
    this.application = view.application;
    this.config = view.config;
    this.life = view.life;
    this.goal = view.goal;
    this.members = Object.entries(view.members)
      .map(([name, member]) => ({ name, ...member }))
      .sort((a, b) => byName(a.name, b.name));
    this.departed = Object.entries(view.departed).map(([name, { nodeName }]) => ({ name, nodeName }));
    this.applicationData = view.applicationData;
    this.received = view.received;
    this.ownData = view.ownData;
    this.ownApplicationData = view.ownApplicationData;
  }

  /** What this application has addressed to a remote unit. Only the leader sees it. */
  sentTo(unit: string): Data {
    return this.view.sent[unit] ?? {};
  }

  publish(changes: Changes): void {
    merge(this.pending.unit, this.ownData, changes);
  }

  publishApplication(changes: Changes): void {
    this.mustLead();
    merge(this.pending.application, this.ownApplicationData, changes);
  }

  /** Data that only `unit` can read. It belongs to the application, so it outlives this leader. */
  address(unit: string, changes: Changes): void {
    this.mustLead();
    const data = merge(this.pending.addressed.get(unit) ?? new Map(), this.sentTo(unit), changes);
    if (data.size > 0) this.pending.addressed.set(unit, data);
    else this.pending.addressed.delete(unit);
  }

  /** Says that everything of a departed unit's has been cleaned up. */
  acknowledge(unit: string): void {
    this.mustLead();
    this.pending.acknowledged.add(unit);
  }

  /** The writes of this pass so far, for the runtime to commit. */
  writes(): RelationWrites | undefined {
    const { unit, application, addressed, acknowledged } = this.pending;
    if (unit.size + application.size + addressed.size + acknowledged.size === 0) return;
    return {
      unit: dataOf(unit),
      application: dataOf(application),
      addressed:
        addressed.size > 0
          ? Object.fromEntries([...addressed].map(([name, data]) => [name, Object.fromEntries(data)]))
          : undefined,
      acknowledged: acknowledged.size > 0 ? [...acknowledged] : undefined,
    };
  }

  private mustLead(): void {
    if (!this.leads) throw new Error("only the leader writes for its application");
  }
}
