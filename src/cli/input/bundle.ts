/** Reads a Juju bundle from its file, with its overlays and the files that its options include. */
import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { decodeText, maxFileBytes } from "../../basics/decode.ts";
import { KeelsonError, messageOf } from "../../basics/errors.ts";
import {
  type Bundle,
  type BundleApplication,
  type BundleFile,
  inclusion,
  readBundle,
} from "../../model/charm-meta/bundle.ts";
import type { Site } from "../../model/charm-meta/bundle-placement.ts";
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

async function included(value: string): Promise<string> {
  const [, form, path = ""] = inclusion.exec(value) ?? [];
  if (!form) return value;
  const bytes = await startOf(path);
  if (bytes.length > maxFileBytes) throw new KeelsonError("invalid", `${path} is larger than 1 MiB`);
  return form === "file" ? exactText(bytes, path) : bytes.toString("base64");
}

/** Returns the bundle's file if `path` is one, or is a directory that holds a bundle and no charm. */
export function bundleAt(path: string): string | undefined {
  const has = (name: string): boolean => existsSync(join(path, name));
  if (has("charm.ts") || has("metadata.yaml")) return;
  if (has("bundle.yaml")) return join(path, "bundle.yaml");
  return /\.ya?ml$/.test(path) ? path : undefined;
}

async function bundleFile(name: string): Promise<BundleFile> {
  const whole = (path: string): string => resolve(dirname(name), path);
  return { name, text: decodeText(await startOf(name), name), whole, has: (path) => existsSync(whole(path)) };
}

/** Paths of charms, resources and included files are from the directory of the file that names them. */
export async function loadBundle(file: string, site: Site, overlays: readonly string[] = []): Promise<Bundle> {
  const bundle = readBundle([await bundleFile(file), ...(await Promise.all(overlays.map(bundleFile)))], site);
  const applications = new Map<string, BundleApplication>();
  for (const [name, application] of Object.entries(bundle.applications)) {
    const options = new Map<string, string>();
    for (const [key, value] of Object.entries(application.options)) {
      const text = await included(value).catch((error: unknown) => {
        throw new KeelsonError("invalid", `${file}: applications.${name}.options.${key}: ${messageOf(error)}`);
      });
      options.set(key, text);
    }
    applications.set(name, { ...application, options: Object.fromEntries(options) });
  }
  return { ...bundle, applications: Object.fromEntries(applications) };
}
