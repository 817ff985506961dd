import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { decryptBackup, encryptBackup } from "./encryption.ts";

const content = randomBytes(2 * 1024 * 1024);
const file = await buffer(encryptBackup(Readable.from([content.subarray(0, 7), content.subarray(7)]), "pass"));
const open = (bytes, passphrase = "pass") => buffer(decryptBackup(Readable.from([bytes]), passphrase, "f"));

test("it opens with its passphrase, and with no other", async () => {
  expect((await open(file)).equals(content)).toBe(true);
  await expect(open(file, "other")).rejects.toThrow("the passphrase does not open f");
});

test.each([
  ["in its heading", file.subarray(0, 9)],
  ["after its first record", file.subarray(0, 49)],
  ["exactly between records", file.subarray(0, 49 + 1024 * 1024 + 16)],
  ["by one byte", file.subarray(0, -1)],
  ["and filled with zeros", Buffer.concat([file.subarray(0, -5000)], file.length)],
])("a file cut %s is refused", async (_, bytes) => {
  await expect(open(bytes)).rejects.toThrow("cut short or damaged");
});

test("another kind of file, or a newer format, is named as that", async () => {
  await expect(open(Buffer.from("name: demo\n"))).rejects.toThrow("not a Keelson backup");
  await expect(open(Buffer.from("keelson-backup 5\n"))).rejects.toThrow("from a newer Keelson");
});

test.each([
  [1, "a2VlbHNvbi1iYWNrdXAgMQrQBpqerOuEzSSEPCGPPP2lmwIfBmMoX9i8JFWbp7W6OoNW6ncWBOQpwqXEIR5GE3nSBbcplTv9"],
  [2, "a2VlbHNvbi1iYWNrdXAgMgqyt27DVGXFftNu7mWU+RVUX25jCnZ/xUeCzUs2salODp/e36qXf2pVJEURc6U8xSHFNOF4rn4X"],
])("a file of format %i opens", async (_, stored) => {
  expect((await open(Buffer.from(stored, "base64"))).toString()).toBe("content");
});
