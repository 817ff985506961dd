import { createPrivateKey, createPublicKey, type KeyObject, randomBytes, webcrypto } from "node:crypto";
import { isIP } from "node:net";
import * as x509 from "@peculiar/x509";
import { KeelsonError } from "../basics/errors.ts";
import type { Authority } from "../model/state/entities.ts";
import { memoize } from "../system/memoize.ts";
import { generateKey } from "./keys.ts";

const curve = { name: "ECDSA", namedCurve: "P-256" } as const;
const signingAlgorithm = { ...curve, hash: "SHA-256" } as const;
const authorityLifetime = 10 * 365 * 86_400_000;
/** A certificate starts this early, so that a host whose clock is a little behind accepts it. */
export const backdating = 10 * 60_000;

x509.cryptoProvider.set(webcrypto as Parameters<typeof x509.cryptoProvider.set>[1]);

/** An identity is all that a certificate says but its key. It comes from the controller, never from the holder. */
export interface Identity {
  readonly commonName: string;
  readonly organization?: string;
  readonly usages: readonly ("server" | "client")[];
  readonly names: readonly string[];
}

export interface Pki {
  /** With `clientsOnly`, a server's certificate that it has signed is not valid. */
  createAuthority(name: string, now: number, options?: { readonly clientsOnly?: boolean }): Promise<Authority>;
  sign(authority: Authority, publicKey: string, identity: Identity, now: number, notAfter: number): Promise<string>;
}

/** Returns the key as a certificate holds it, in DER. */
function publicKeyInfoOf(pem: string): Uint8Array<ArrayBuffer> {
  let key: KeyObject | undefined;
  try {
    key = createPublicKey(pem);
  } catch {
    // It is refused below, like a key of the wrong kind.
  }
  const { namedCurve, modulusLength = 0 } = key?.asymmetricKeyDetails ?? {};
  const isRsa = key?.asymmetricKeyType === "rsa" && modulusLength >= 2048;
  if (!key || (namedCurve !== "prime256v1" && !isRsa)) {
    throw new KeelsonError("invalid", "the key must be a public key in PEM: ECDSA P-256, or RSA of 2048 bits or more");
  }
  return new Uint8Array(key.export({ type: "spki", format: "der" }));
}

/** Returns the public key of a signing request, which is all that is taken from one. */
export async function publicKeyOf(request: string): Promise<string> {
  try {
    const parsed = new x509.Pkcs10CertificateRequest(request);
    if (await parsed.verify()) return parsed.publicKey.toString("pem");
  } catch {
    // It is refused below, like a request with a wrong signature.
  }
  throw new KeelsonError("invalid", "that is not a certificate signing request in PEM, signed by its own key");
}

function importPrivate(pem: string): Promise<webcrypto.CryptoKey> {
  return webcrypto.subtle.importKey(
    "pkcs8",
    createPrivateKey(pem).export({ type: "pkcs8", format: "der" }),
    curve,
    false,
    ["sign"],
  );
}

/** The name is built from parts and not from a string, so that a comma in a name cannot start another attribute. */
function subjectOf(commonName: string, organization?: string): x509.Name {
  const parts: x509.JsonNameParams = organization ? [{ O: [{ utf8String: organization }] }] : [];
  return new x509.Name([...parts, { CN: [{ utf8String: commonName }] }]);
}

async function prepareIssuer({
  certificate,
  key,
}: Authority): Promise<{ name: x509.Name; key: webcrypto.CryptoKey; identifier: x509.Extension }> {
  const { subjectName: name, publicKey } = new x509.X509Certificate(certificate);
  return {
    name,
    key: await importPrivate(key),
    identifier: await x509.AuthorityKeyIdentifierExtension.create(publicKey),
  };
}

/** Parsing an authority costs more than a signature. */
const issuerOf = memoize(prepareIssuer);

const serialNumber = (): string => `01${randomBytes(15).toString("hex")}`;

export const x509Pki: Pki = {
  async createAuthority(name, now, { clientsOnly } = {}) {
    const key = generateKey();
    const publicKey = new x509.PublicKey(publicKeyInfoOf(key.publicKey));
    const certificate = await x509.X509CertificateGenerator.create({
      serialNumber: serialNumber(),
      subject: subjectOf(name),
      issuer: subjectOf(name),
      notBefore: new Date(now - backdating),
      notAfter: new Date(now + authorityLifetime),
      signingAlgorithm,
      publicKey,
      signingKey: await importPrivate(key.privateKey),
      extensions: [
        new x509.BasicConstraintsExtension(true, 0, true),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
        await x509.SubjectKeyIdentifierExtension.create(publicKey),
        ...(clientsOnly ? [new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.clientAuth])] : []),
      ],
    });
    return { certificate: `${certificate.toString("pem")}\n`, key: key.privateKey };
  },

  async sign(authority, publicKey, { commonName, organization, usages, names }, now, notAfter) {
    const issuer = await issuerOf(authority);
    const purposes = usages.map((usage) => x509.ExtendedKeyUsage[usage === "server" ? "serverAuth" : "clientAuth"]);
    const alternatives = [...new Set(names)].map((value) => ({ type: isIP(value) ? "ip" : "dns", value }) as const);
    const certificate = await x509.X509CertificateGenerator.create({
      serialNumber: serialNumber(),
      subject: subjectOf(commonName, organization),
      issuer: issuer.name,
      notBefore: new Date(now - backdating),
      notAfter: new Date(notAfter),
      signingAlgorithm,
      publicKey: publicKeyInfoOf(publicKey),
      signingKey: issuer.key,
      extensions: [
        new x509.BasicConstraintsExtension(false, undefined, true),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
        new x509.ExtendedKeyUsageExtension(purposes),
        issuer.identifier,
        ...(alternatives.length > 0 ? [new x509.SubjectAlternativeNameExtension(alternatives)] : []),
      ],
    });
    return `${certificate.toString("pem")}\n`;
  },
};
