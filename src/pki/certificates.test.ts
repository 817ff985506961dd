import { createPrivateKey, generateKeyPairSync, X509Certificate } from "node:crypto";
import * as x509 from "@peculiar/x509";
import { expect, test } from "vitest";
import { x509Pki } from "./certificates.ts";
import { generateKey } from "./keys.ts";

const now = Date.UTC(2030, 0, 1);
const authority = await x509Pki.createAuthority("test", now);
const identity = { commonName: "a,O=system:masters", usages: ["server"], names: ["node-0", "192.0.2.1"] };

test("a certificate says what its identity says, and is backdated for a clock that is behind", async () => {
  const key = generateKey();
  const certificate = new X509Certificate(await x509Pki.sign(authority, key.publicKey, identity, now, now + 1000));
  expect(certificate.verify(new X509Certificate(authority.certificate).publicKey)).toBe(true);
  expect(certificate.checkPrivateKey(createPrivateKey(key.privateKey))).toBe(true);
  expect(certificate).toMatchObject({
    ca: false,
    subject: "CN=a\\,O=system:masters",
    subjectAltName: "DNS:node-0, IP Address:192.0.2.1",
  });
  expect([certificate.validFrom, certificate.validTo].map(Date.parse)).toEqual([now - 600_000, now + 1000]);
});

test("only a P-256 key is signed", async () => {
  const other = generateKeyPairSync("ed25519").publicKey.export({ type: "spki", format: "pem" });
  for (const key of [other, "nonsense"])
    await expect(x509Pki.sign(authority, key, identity, now, now)).rejects.toMatchObject({ code: "invalid" });
});

test("an authority for clients may sign for neither servers nor other authorities", async () => {
  const parsed = new x509.X509Certificate(
    (await x509Pki.createAuthority("signer", now, { clientsOnly: true })).certificate,
  );
  expect(parsed.getExtension(x509.BasicConstraintsExtension)).toMatchObject({ ca: true, pathLength: 0 });
  expect([...parsed.getExtension(x509.ExtendedKeyUsageExtension).usages]).toEqual([x509.ExtendedKeyUsage.clientAuth]);
});
