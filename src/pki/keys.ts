import { generateKeyPairSync } from "node:crypto";

/** Both halves are PEM. */
export interface KeyPair {
  readonly privateKey: string;
  readonly publicKey: string;
}

export function generateKey(): KeyPair {
  return generateKeyPairSync("ec", {
    namedCurve: "P-256",
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
    publicKeyEncoding: { type: "spki", format: "pem" },
  });
}
