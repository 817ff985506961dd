/**
 * A tenant's cluster is kept through a trust, by which its user lets the controller's own user act for them in their
 * project. Each trust is on record from before it is made until it has been deleted, so that no crash leaks one.
 */
import { isDeepStrictEqual } from "node:util";
import type { State } from "../../model/state/state.ts";
import { type CloudLogin, cloudLoginMemo, type ServiceLogin } from "../../spec/cloud-login.ts";
import { controllerActor, type Dependencies } from "../dependencies.ts";
import { clearFaults } from "../edits/edits.ts";
import type { IdentityService, Role, TrustRequest } from "./identity-service.ts";

/** The store keeps these by their marks. This format must stay compatible. */
export interface TrustRecord {
  readonly cluster: string;
  readonly trustor: string;
  readonly roles: readonly string[];
  /** This is absent until Keystone has answered. */
  readonly id?: string;
}

const prefix = "keystone-trust/";

export function trustOf(state: State): string | undefined {
  const memo = state.get("memo", cloudLoginMemo);
  const identity = memo && (JSON.parse(memo.value) as CloudLogin).identity;
  return identity && "trust" in identity ? identity.trust.id : undefined;
}

export function loginThrough({ user, ...cloud }: ServiceLogin, trust: string): CloudLogin {
  return { ...cloud, identity: { user, trust: { id: trust } } };
}

/** A member can do all that a cluster needs, so the roles that reach beyond a project are not taken with it. */
export function rolesToDelegate(roles: readonly Role[]): readonly Role[] {
  const lesser = roles.filter(({ name }) => !/^(admin|manager|service)$/i.test(name));
  return lesser.some(({ name }) => /^_?member_?$/i.test(name)) ? lesser : roles;
}

/**
 * Heat's trusts for a cluster's stacks descend from the cluster's, and end with it. Heat makes new ones only when
 * another user changes a stack. So a trust that its own trustor has replaced must stay for as long as the cluster.
 */
export function isNeeded(
  trust: TrustRecord,
  all: readonly TrustRecord[],
  inUse: ReadonlySet<string | undefined>,
  clusterExists: boolean,
): boolean {
  const isCurrent = ({ id }: TrustRecord): boolean => id !== undefined && inUse.has(id);
  if (isCurrent(trust)) return true;
  const current = all.find((other) => other.cluster === trust.cluster && isCurrent(other));
  return clusterExists && (!current || current.trustor === trust.trustor);
}

export class Trusts {
  /** The marks of those that are being made, and that no cluster has yet. */
  private readonly pending = new Set<string>();

  constructor(private readonly deps: Pick<Dependencies, "store" | "logger" | "newUuid">) {}

  get areInUse(): boolean {
    return this.pending.size > 0 || this.deps.store.clusters().some(trustOf);
  }

  async recordOf(state: State): Promise<TrustRecord | undefined> {
    const trust = trustOf(state);
    return trust ? [...(await this.records()).values()].find(({ id }) => id === trust) : undefined;
  }

  /** Makes a trust, which `use` must give to the cluster. If it does not, the next sweep deletes the trust. */
  async make<T>(
    identity: IdentityService,
    token: string,
    { cluster, ...request }: Omit<TrustRequest, "mark"> & { readonly cluster: string },
    use: (trust: string) => Promise<T>,
  ): Promise<T> {
    const { store, newUuid } = this.deps;
    const mark = newUuid();
    const record = { cluster, trustor: request.trustor, roles: request.roles.map(({ id }) => id) };
    this.pending.add(mark);
    try {
      await store.putSetting(prefix + mark, record);
      const id = await identity.createTrust(token, { ...request, mark });
      await store.putSetting(prefix + mark, { ...record, id });
      return await use(id);
    } finally {
      this.pending.delete(mark);
    }
  }

  /** Gives each cluster the controller's login as it is now, such as after a change of its password. */
  async shareLogin(login: ServiceLogin): Promise<void> {
    const outdated = (state: State): CloudLogin | undefined => {
      const trust = state.exists && trustOf(state);
      const wanted = trust ? loginThrough(login, trust) : undefined;
      const held: unknown = JSON.parse(state.get("memo", cloudLoginMemo)?.value ?? "null");
      return wanted && !isDeepStrictEqual(held, JSON.parse(JSON.stringify(wanted))) ? wanted : undefined;
    };
    for (const { cluster } of this.deps.store.clusters().filter(outdated)) {
      await this.deps.store.transact(cluster.uuid, controllerActor, (draft) => {
        const wanted = outdated(draft);
        if (!wanted) return;
        draft.put("memo", cloudLoginMemo, { value: JSON.stringify(wanted) });
        clearFaults(draft);
      });
    }
  }

  /** Deletes the trusts that no cluster needs. */
  async sweep(identity: IdentityService): Promise<void> {
    const { store, logger } = this.deps;
    const busy = new Set(this.pending);
    const records = await this.records();
    const inUse = new Set(store.clusters().map(trustOf));
    const unneeded = [...records].filter(
      ([mark, trust]) =>
        !busy.has(mark) &&
        !this.pending.has(mark) &&
        !isNeeded(trust, [...records.values()], inUse, store.cluster(trust.cluster) !== undefined),
    );
    for (const [mark, { id, trustor }] of unneeded) {
      const trust = id ?? (await identity.findTrust(mark));
      if (trust && !(await identity.deleteTrust(trust)))
        logger.warn(
          { trust, trustor },
          "a trust is gone or no longer works, so only its trustor or an admin can delete it",
        );
      await store.putSetting(prefix + mark, undefined);
    }
  }

  private records(): Promise<Map<string, TrustRecord>> {
    return this.deps.store.settings<TrustRecord>(prefix);
  }
}
