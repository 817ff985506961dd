/** In a patch, clients send a map or a list as text: as Python prints it, or as Terraform's provider imitates that. */

/** A string that is never closed is matched too, so that no input is read more than once. */
const token = /'((?:[^'\\]|\\.?)*)'?|"((?:[^"\\]|\\.?)*)"?|\b(True|False|None)\b/gs;
const sequence = /\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5}|U0010[0-9a-f]{4}|.)/gs;
const words: Readonly<Record<string, string>> = { True: "true", False: "false", None: "null" };
const letters: Readonly<Record<string, string>> = {
  b: "\b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
  "\\": "\\",
  "'": "'",
  '"': '"',
};
/** A patch's values are a few labels or taints. */
const longest = 16_384;

/** Python keeps a backslash that starts no escape. */
function unescaped(text: string): string {
  return text.replace(sequence, (whole, code: string) =>
    code.length > 1 ? String.fromCodePoint(Number.parseInt(code.slice(1), 16)) : (letters[code] ?? whole),
  );
}

/** Returns any other input as it is, for the schema to judge. */
export function fromPython(input: unknown): unknown {
  if (typeof input !== "string" || input.length > longest || !/^\s*[[{]/.test(input)) return input;
  const json = input.replace(token, (_, single?: string, double?: string, word?: string) =>
    word ? (words[word] ?? word) : JSON.stringify(unescaped(single ?? double ?? "")),
  );
  try {
    return JSON.parse(json);
  } catch {
    return input;
  }
}
