/** The keys for Secrets that a cluster no longer has. The controller keeps them, since older snapshots need them. */
import { orderOf } from "../../../charms/kubernetes/control-plane/keys/chores.ts";
import {
  type EncryptionKey,
  encryptionKeysIn,
  formerKeysField,
} from "../../../charms/kubernetes/control-plane/keys/cluster-keys.ts";
import type { Data } from "../../../model/state/entities.ts";
import type { Draft, State } from "../../../model/state/state.ts";
import { controlGroupOf } from "../../../spec/rules.ts";
import { changePeerData, peerDataOf } from "../../peer-data.ts";

/** A memo is stored encrypted, and is in no machine's view. */
const memo = "retired-encryption-keys";

export const ledgerOf = (state: State): Data => peerDataOf(state, controlGroupOf(state.cluster.spec));

export const writeLedger = (draft: Draft, changes: Data): void =>
  changePeerData(draft, controlGroupOf(draft.cluster.spec), changes);

/** Returns every key that the cluster has had and each of `more`, once, but for the one with which it writes. */
export function spareKeysOf(state: State, more: readonly EncryptionKey[] = []): EncryptionKey[] {
  const [current, ...read] = encryptionKeysIn(ledgerOf(state));
  const retired: EncryptionKey[] = JSON.parse(state.get("memo", memo)?.value ?? "[]");
  const bySecret = new Map([...retired, ...read, ...more].map((key) => [key.secret, key]));
  return [...bySecret.values()].filter(({ secret }) => secret !== current?.secret);
}

export function retireKeys(draft: Draft): void {
  draft.put("memo", memo, { value: JSON.stringify(spareKeysOf(draft)) });
}

/**
 * The API servers read with these keys until the authorities are next replaced, and every Secret is written again at once.
 * An older snapshot also names the old authorities, and its pods may start with their `ca.crt`.
 */
export function admitKeys(draft: Draft, secrets: Data = {}): void {
  const spare = spareKeysOf(draft, encryptionKeysIn(secrets));
  if (spare.length === 0) return;
  const ledger = ledgerOf(draft);
  const mayBeOlder = secrets["encryption-key"] !== ledger["encryption-key"];
  writeLedger(draft, {
    [formerKeysField]: JSON.stringify(spare),
    ...orderOf("secrets", ledger),
    ...orderOf("trust", ledger),
    ...(mayBeOlder && orderOf("workloads", ledger)),
  });
}
