/** Reads a Juju bundle from its file, with the files that its options include. */
import { dirname, resolve } from "node:path";
import { decodeText, maxFileBytes } from "../../basics/decode.ts";
import { KeelsonError, messageOf } from "../../basics/errors.ts";
import { type Bundle, type BundleApplication, readBundle } from "../../model/charm-meta/bundle.ts";
import { ByteReader } from "../../system/byte-reader.ts";
import { readInput } from "./file.ts";

/** Reads one byte more than the limit, so that a file which is too large shows without being read whole. */
const startOf = (file: string): Promise<Buffer> => new ByteReader(readInput(file)).bytes(maxFileBytes + 1);

/** As in Juju, the value is the file's very content, with its line ends and any byte order mark. */
function exactText(bytes: Buffer, path: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw new KeelsonError("invalid", `${path} is not UTF-8 text, so it needs include-base64://`);
  }
}

async function included(value: string, directory: string): Promise<string> {
  const [, form, name = ""] = /^include-(file|base64):\/\/(.*)$/s.exec(value) ?? [];
  if (!form) return value;
  const path = resolve(directory, name);
  const bytes = await startOf(path);
  if (bytes.length > maxFileBytes) throw new KeelsonError("invalid", `${path} is larger than 1 MiB`);
  return form === "file" ? exactText(bytes, path) : bytes.toString("base64");
}

/** Paths of charms and of included files are from the bundle's directory. */
export async function loadBundle(file: string, groups: readonly string[]): Promise<Bundle> {
  const bundle = readBundle(decodeText(await startOf(file), file), file, groups);
  const directory = dirname(file);
  const applications = new Map<string, BundleApplication>();
  for (const [name, application] of Object.entries(bundle.applications)) {
    const options = new Map<string, string>();
    for (const [key, value] of Object.entries(application.options)) {
      const text = await included(value, directory).catch((error: unknown) => {
        throw new KeelsonError("invalid", `${file}: applications.${name}.options.${key}: ${messageOf(error)}`);
      });
      options.set(key, text);
    }
    const charm = resolve(directory, application.charm);
    applications.set(name, { ...application, charm, options: Object.fromEntries(options) });
  }
  return { ...bundle, applications: Object.fromEntries(applications) };
}
