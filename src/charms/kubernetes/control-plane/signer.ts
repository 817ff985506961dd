/**
 * The authority that signs approved CertificateSigningRequests. It is not the cluster's CA, whose key stays with the
 * controller. The control planes hold its key, and only the API server trusts it, for clients.
 */
import { createHash, generateKeyPairSync, randomBytes, sign } from "node:crypto";

/** Both parts are PEM. */
export interface Signer {
  readonly certificate: string;
  readonly key: string;
}

const lifetime = 10 * 365 * 86_400_000;
/** The certificate starts this early, so that a control plane whose clock is behind accepts it. */
const backdating = 10 * 60_000;

// The certificate has one fixed shape. An X.509 library for it would be loaded by the agent of every machine.
function element(tag: number, ...parts: readonly Buffer[]): Buffer {
  const content = Buffer.concat(parts);
  const size = content.length;
  const length = size < 0x80 ? [size] : size < 0x100 ? [0x81, size] : [0x82, size >> 8, size & 0xff];
  return Buffer.concat([Buffer.of(tag, ...length), content]);
}

const sequence = (...parts: readonly Buffer[]): Buffer => element(0x30, ...parts);
const setOf = (part: Buffer): Buffer => element(0x31, part);
const explicit = (field: number, part: Buffer): Buffer => element(0xa0 + field, part);
const integer = (...bytes: readonly number[]): Buffer => element(0x02, Buffer.of(...bytes));
const bitString = (bytes: Buffer, unusedBits = 0): Buffer => element(0x03, Buffer.of(unusedBits), bytes);
const octetString = (bytes: Buffer): Buffer => element(0x04, bytes);
const utf8String = (text: string): Buffer => element(0x0c, Buffer.from(text));
const objectId = (hex: string): Buffer => element(0x06, Buffer.from(hex, "hex"));
const booleanTrue = (): Buffer => element(0x01, Buffer.of(0xff));

const oids = {
  commonName: "550403",
  subjectKeyIdentifier: "551d0e",
  keyUsage: "551d0f",
  basicConstraints: "551d13",
  extendedKeyUsage: "551d25",
  clientAuth: "2b06010505070302",
  ecdsaWithSha256: "2a8648ce3d040302",
} as const;

/** X.509 wants a year of two digits until 2049, and of four after that. */
function time(at: number): Buffer {
  const date = new Date(at);
  const digits = date.toISOString().replace(/[-:T]|\.\d+/g, "");
  return date.getUTCFullYear() < 2050
    ? element(0x17, Buffer.from(digits.slice(2)))
    : element(0x18, Buffer.from(digits));
}

/** These say that it may sign clients' certificates, and neither servers' nor other authorities'. */
function extensionsFor(keyId: Buffer): Buffer {
  const keyCertSign = bitString(Buffer.of(0b0000_0100), 2);
  return sequence(
    sequence(objectId(oids.basicConstraints), booleanTrue(), octetString(sequence(booleanTrue(), integer(0)))),
    sequence(objectId(oids.keyUsage), booleanTrue(), octetString(keyCertSign)),
    sequence(objectId(oids.extendedKeyUsage), octetString(sequence(objectId(oids.clientAuth)))),
    sequence(objectId(oids.subjectKeyIdentifier), octetString(octetString(keyId))),
  );
}

export function createSigner(now: number): Signer {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const keyInfo = publicKey.export({ type: "spki", format: "der" });
  const keyId = createHash("sha256").update(keyInfo).digest().subarray(0, 20);
  const commonName = `keelson-signer-${keyId.toString("hex", 0, 4)}`;
  const name = sequence(setOf(sequence(objectId(oids.commonName), utf8String(commonName))));
  const algorithm = sequence(objectId(oids.ecdsaWithSha256));
  const version3 = explicit(0, integer(2));
  const serialNumber = integer(1, ...randomBytes(15));
  const validity = sequence(time(now - backdating), time(now + lifetime));
  const body = sequence(
    version3,
    serialNumber,
    algorithm,
    name,
    validity,
    name,
    keyInfo,
    explicit(3, extensionsFor(keyId)),
  );
  const signed = sequence(body, algorithm, bitString(sign("sha256", body, privateKey)));
  const lines = signed.toString("base64").replace(/.{1,64}/g, "$&\n");
  return {
    certificate: `-----BEGIN CERTIFICATE-----\n${lines}-----END CERTIFICATE-----\n`,
    key: privateKey.export({ type: "pkcs8", format: "pem" }).toString(),
  };
}
