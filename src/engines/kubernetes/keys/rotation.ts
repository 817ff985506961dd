/**
 * What a Kubernetes cluster needs for its authorities to be replaced.
 *
 * Many clients in pods read `ca.crt` only when they start, and the old authority's path length of 0 rules out
 * cross-signing the new one. So workloads are restarted while both are trusted, before any server presents a new
 * certificate. Tokens need no restart: a kubelet fetches new ones when it starts, which each does in the phase `issue`.
 */
import { randomBytes } from "node:crypto";
import { choresLeftIn, orderOf } from "../../../charms/kubernetes/control-plane/keys/chores.ts";
import {
  digestOfKeys,
  digestReport,
  formerKeysField,
  newKeys,
  otherField,
  pairedFields,
  signerFields,
} from "../../../charms/kubernetes/control-plane/keys/cluster-keys.ts";
import { liveCredentials } from "../../../model/access/credentials.ts";
import type { Change } from "../../../model/plan/plan.ts";
import type { RotationPhase } from "../../../model/state/authorities.ts";
import type { Authority, Data } from "../../../model/state/entities.ts";
import type { Draft, State } from "../../../model/state/state.ts";
import type { Pki } from "../../../pki/certificates.ts";
import { controlGroupOf } from "../../../spec/rules.ts";
import type { EngineKeys } from "../../engine.ts";
import { unitPeerDataOf } from "../../peer-data.ts";
import { ledgerOf, retireKeys, writeLedger } from "./retired-keys.ts";

/** Kubernetes' client libraries read a pod's token again each minute. */
const tokenReadingTime = 70_000;

const createSigner = (pki: Pki, now: number): Promise<Authority> =>
  pki.createAuthority(`keelson-signer-${randomBytes(4).toString("hex")}`, now, { clientsOnly: true });

const forEachPair = (values: (field: string) => Data): Data => Object.assign({}, ...pairedFields.map(values));

function enter(draft: Draft, phase: RotationPhase): void {
  const ledger = ledgerOf(draft);
  switch (phase) {
    case "keys":
      writeLedger(
        draft,
        forEachPair((field) => ({
          [field]: ledger[otherField(field)] ?? "",
          [otherField(field)]: ledger[field] ?? "",
        })),
      );
      return;
    case "workloads":
      writeLedger(draft, {
        ...orderOf("trust", ledger),
        ...orderOf("secrets", ledger),
        ...orderOf("workloads", ledger),
      });
      return;
    case "drop":
      retireKeys(draft);
      writeLedger(draft, { ...forEachPair((field) => ({ [otherField(field)]: "" })), [formerKeysField]: "" });
      return;
    case "tidy":
      writeLedger(draft, orderOf("trust", ledger));
  }
}

function changes(draft: Draft): Change[] {
  const { name, spec } = draft.cluster;
  const listed = liveCredentials(draft, draft.now).length;
  const restarts = Object.entries(spec.nodeGroups)
    .filter(([, { count }]) => count > 0)
    .map(([group, { role, count }]): Change => {
      const services = role === "worker" ? "kubelet, kube-proxy" : "etcd and Kubernetes' services";
      const away = role !== "worker" && count === 1 ? ", so the API is away for some seconds each time" : "";
      const detail = `${services}, several times, on each machine in turn${away}`;
      return { action: "change", kind: "restart", name: group, detail };
    });
  return [
    {
      action: "change",
      kind: "authorities",
      name,
      detail:
        "the CAs of Kubernetes, etcd and the front proxy, the signer, the service-account key and the key for Secrets",
    },
    {
      action: "remove",
      kind: "credentials",
      name: "*",
      detail: `every kubeconfig (${listed} listed), and every token or certificate that the cluster has given to a client outside it`,
      confirm: "they stop working",
    },
    ...restarts,
    {
      action: "change",
      kind: "restart",
      name: "workloads",
      detail:
        "each Deployment, StatefulSet and DaemonSet whose pods mount a service account, by its own update strategy",
      confirm: "their pods are replaced, and lose their scratch data",
    },
  ];
}

function areInUse(state: State): boolean {
  const ledger = ledgerOf(state);
  const reports = unitPeerDataOf(state, controlGroupOf(state.cluster.spec));
  return choresLeftIn(ledger).length === 0 && reports.every((data) => data[digestReport] === digestOfKeys(ledger));
}

export const kubernetesKeys: EngineKeys = {
  phases: ["trust", "keys", "workloads", "issue", "drop", "tidy"],
  restAfter: { issue: tokenReadingTime },
  changes,
  enter,
  areInUse,

  async prepare(pki, now) {
    const keys = newKeys();
    const name = `key-${randomBytes(4).toString("hex")}`;
    const fresh: Data = { ...keys, "encryption-key-name": name, ...signerFields(await createSigner(pki, now)) };
    const others = forEachPair((field) => ({ [otherField(field)]: fresh[field] ?? "" }));
    return (draft) => writeLedger(draft, others);
  },

  /** Makes a signer if there is none with the option's serial. What an earlier one has signed is then not accepted. */
  async supply(state, pki, now) {
    const control = state.get("application", controlGroupOf(state.cluster.spec));
    const serial = `${control?.config["signer-serial"] ?? 1}`;
    const ledger = ledgerOf(state);
    if (!control || (ledger["signer-key"] && ledger["signer-serial"] === serial)) return;
    const signer = signerFields(await createSigner(pki, now));
    return (draft) => writeLedger(draft, { ...signer, "signer-serial": serial });
  },
};
