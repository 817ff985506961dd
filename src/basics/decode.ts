import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { KeelsonError } from "./errors.ts";

export const maxFileBytes = 1024 * 1024;

/**
 * The text of a YAML file, with plain line ends. The Encoding Standard's `decode` follows a byte order mark, and
 * otherwise reads UTF-8. Bytes that are neither become U+FFFD, which the YAML reader refuses with their position.
 */
export function decodeText(bytes: Uint8Array, file: string, mostBytes = maxFileBytes): string {
  if (bytes.length > mostBytes) {
    throw new KeelsonError(
      "invalid",
      `${file} is larger than ${mostBytes / 2 ** 20} MiB`,
      "Check that it is the cluster file.",
    );
  }
  const text = legacyHookDecode(bytes);
  if (text.includes("\0")) {
    throw new KeelsonError(
      "invalid",
      `${file} is not a text file, or is UTF-16 with no byte order mark`,
      "Save it as UTF-8.",
    );
  }
  return text.replace(/\r\n?/g, "\n");
}

/** Reads text that must arrive exactly, such as a password. A byte order mark is dropped. */
export function decodeUtf8(bytes: Uint8Array, what: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new KeelsonError("invalid", `${what} holds bytes that are not UTF-8`, "Save it as UTF-8.");
  }
}

/** Checks text that Node.js has decoded already, such as a variable. Node.js puts U+FFFD for what was not UTF-8. */
export function refuseReplaced(text: string, what: string): void {
  if (text.includes("\uFFFD"))
    throw new KeelsonError("invalid", `${what} holds bytes that are not UTF-8`, "Give it in UTF-8.");
}
