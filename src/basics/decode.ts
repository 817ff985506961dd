import { KeelsonError } from "./errors.ts";

export const maxFileBytes = 1024 * 1024;

function encodingOf([first, second]: Uint8Array): string {
  // Without a byte order mark, UTF-16 shows in the zero half of its first character.
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return "utf-16le";
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return "utf-16be";
  return "utf-8";
}

/** The text of a file as editors save it, with plain line ends. */
export function decodeText(bytes: Uint8Array, file: string): string {
  if (bytes.length > maxFileBytes) {
    throw new KeelsonError("invalid", `${file} is larger than 1 MiB`, "Check that it is the cluster file.");
  }
  let text: string | undefined;
  try {
    text = new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
  } catch {
    // Every field is ASCII or checked, so a legacy encoding can only be in comments or free text.
    if (encodingOf(bytes) === "utf-8") text = new TextDecoder().decode(bytes);
  }
  if (text === undefined || text.includes("\0")) {
    throw new KeelsonError("invalid", `${file} is not a text file`, "Save it as UTF-8 or UTF-16.");
  }
  return text.replace(/\r\n?/g, "\n");
}

/** For text that must arrive exactly, such as a password. A byte order mark is dropped. */
export function decodeUtf8(bytes: Uint8Array, what: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new KeelsonError("invalid", `${what} holds bytes that are not UTF-8`, "Save it as UTF-8.");
  }
}

/** For text that Node.js has decoded already, as it does variables and lines, with U+FFFD for what was not UTF-8. */
export function refuseReplaced(text: string, what: string): void {
  if (text.includes("\uFFFD"))
    throw new KeelsonError("invalid", `${what} holds bytes that are not UTF-8`, "Give it in UTF-8.");
}
