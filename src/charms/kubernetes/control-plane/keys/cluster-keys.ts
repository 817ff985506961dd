/** The cluster's keys, as the control planes' ledger holds them. */
import { generateKeyPairSync, randomBytes } from "node:crypto";
import { type Data, sha256 } from "../../../../sdk/index.ts";

export interface EncryptionKey {
  /** etcd holds this name with each Secret. */
  readonly name: string;
  readonly secret: string;
}

export interface ClusterKeys {
  /** This is PEM. Its first key signs service accounts' tokens, and the tokens of any are accepted. */
  readonly serviceAccount: string;
  /** The first encrypts Secrets in etcd, and any decrypts them. */
  readonly encryption: readonly EncryptionKey[];
}

/**
 * The authority that signs approved CertificateSigningRequests. It is not the cluster's CA, whose key stays with the
 * controller. The control planes hold its key, and only the API server trusts it, for clients. All parts are PEM.
 */
export interface Signer {
  readonly certificate: string;
  readonly key: string;
  /** This holds its certificate, and that of its successor or its predecessor while it is being replaced. */
  readonly trusted: string;
}

/**
 * While the authorities are being replaced, each of these fields has an `otherField`, which is accepted and not used.
 * That holds the new value at first. The controller then swaps the two, and at last removes the other.
 */
export const pairedFields = [
  "service-account-key",
  "encryption-key",
  "encryption-key-name",
  "signer-key",
  "signer-certificate",
] as const;
export const otherField = (field: string): string => `other-${field}`;

/** After a restore this lists, as JSON, the keys that the snapshot's Secrets may need. */
export const formerKeysField = "former-encryption-keys";

/** The fields that a backup must hold, or the restored Secrets, tokens and signed certificates would be useless. */
export const keptInBackup = [...pairedFields, "signer-serial"] as const;

/** Under this key each control plane says which keys its API server runs with. */
export const digestReport = "keys-digest";

export function newKeys(): Data {
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  return {
    "service-account-key": privateKey.export({ type: "sec1", format: "pem" }).toString(),
    "encryption-key": randomBytes(32).toString("base64"),
  };
}

export const signerFields = ({ key, certificate }: Omit<Signer, "trusted">): Data => ({
  "signer-key": key,
  "signer-certificate": certificate,
});

/** A cluster's first key has no name in the ledger. */
export function encryptionKeysIn(ledger: Data): EncryptionKey[] {
  const paired = ["encryption-key", otherField("encryption-key")].flatMap((field) => {
    const secret = ledger[field];
    return secret ? [{ name: ledger[`${field}-name`] || "key1", secret }] : [];
  });
  const former: EncryptionKey[] = JSON.parse(ledger[formerKeysField] || "[]");
  return [...paired, ...former.filter((key) => !paired.some(({ secret }) => secret === key.secret))];
}

export function keysIn(ledger: Data): ClusterKeys | undefined {
  const signing = ledger["service-account-key"];
  if (!signing || !ledger["encryption-key"]) return;
  return {
    serviceAccount: signing + (ledger[otherField("service-account-key")] ?? ""),
    encryption: encryptionKeysIn(ledger),
  };
}

/** The controller makes the signer, and makes another whenever the option `signer-serial` changes. */
export function signerIn(ledger: Data, serial: number): Signer | undefined {
  const { "signer-key": key, "signer-certificate": certificate } = ledger;
  if (!key || !certificate || ledger["signer-serial"] !== `${serial}`) return;
  return { key, certificate, trusted: certificate + (ledger[otherField("signer-certificate")] ?? "") };
}

export const digestOfKeys = (ledger: Data): string => sha256(JSON.stringify(keysIn(ledger) ?? null));
