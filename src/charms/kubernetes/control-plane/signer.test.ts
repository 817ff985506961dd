import { createPrivateKey, X509Certificate } from "node:crypto";
import * as x509 from "@peculiar/x509";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Ledger } from "./ledger.ts";
import { createSigner } from "./signer.ts";

const seconds = fc.integer({ min: Date.UTC(2020, 0) / 1000, max: Date.UTC(2070, 0) / 1000 });

test("the signer is a self-signed authority for ten years, whenever it is made", () => {
  fc.assert(
    fc.property(seconds, (second) => {
      const now = second * 1000;
      const { certificate, key } = createSigner(now);
      const parsed = new X509Certificate(certificate);
      expect([parsed.ca, parsed.checkIssued(parsed), parsed.verify(parsed.publicKey)]).toEqual([true, true, true]);
      expect(parsed.checkPrivateKey(createPrivateKey(key))).toBe(true);
      expect(Date.parse(parsed.validFrom)).toBe(now - 600_000);
      expect(Date.parse(parsed.validTo)).toBe(now + 3650 * 86_400_000);
    }),
    { seed: 1, numRuns: 40 },
  );
});

test("it may sign for clients, and for neither servers nor other authorities", () => {
  const parsed = new x509.X509Certificate(createSigner(Date.now()).certificate);
  expect(parsed.getExtension(x509.BasicConstraintsExtension)).toMatchObject({ ca: true, pathLength: 0 });
  expect(parsed.getExtension(x509.KeyUsagesExtension).usages).toBe(x509.KeyUsageFlags.keyCertSign);
  expect([...parsed.getExtension(x509.ExtendedKeyUsageExtension).usages]).toEqual([x509.ExtendedKeyUsage.clientAuth]);
});

test("a ledger that has none gets one beside its keys, and keeps it until the serial changes", () => {
  const data = { "service-account-key": "a", "encryption-key": "b" };
  const publishApplication = (changes) => Object.assign(data, changes);
  const ledger = new Ledger({ members: [], departed: [], ownApplicationData: data, publishApplication }, "peers");
  const keyAt = (serial) => {
    ledger.keepSigner(serial, Date.now());
    return ledger.signer.key;
  };
  const first = keyAt(1);
  expect(keyAt(1)).toBe(first);
  expect(keyAt(2)).not.toBe(first);
  expect(ledger.keys).toEqual({ serviceAccount: "a", encryption: "b" });
});
