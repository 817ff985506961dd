/** What every engine checks of the cluster file's `registries`. */
import { X509Certificate } from "node:crypto";
import { quote } from "../basics/suggest.ts";
import type { FileSpec } from "../sdk/host.ts";
import { overlapsPath } from "../spec/settings/machines.ts";
import type { Spec, SpecProblem } from "../spec/spec.ts";

export type Registry = NonNullable<Spec["registries"]>[string];

/** Both runtimes take any file with this ending in a registry's directory for an authority. */
export const authorityFile = "keelson-ca.crt";

/** Each is given once, with no final slash and no port that is its scheme's own, as a runtime would compare them. */
export function mirrorsOf({ mirrors = [] }: Registry = {}): string[] {
  return [...new Set(mirrors.map((mirror) => new URL(mirror).href.replace(/\/$/, "")))];
}

function isCertificate(pem: string): boolean {
  try {
    return new X509Certificate(pem).raw.length > 0;
  } catch {
    return false;
  }
}

export function authorityProblem(text: string, hint = " For a file, write {file: PATH}."): string | undefined {
  if (text.includes("PRIVATE KEY-----")) return "holds a private key, which no node may have. Give only certificates.";
  const blocks = text.split(/^(?=-----BEGIN CERTIFICATE-----$)/m).filter((block) => block.startsWith("-----BEGIN"));
  if (blocks.length === 0) return `holds no PEM certificate.${hint}`;
  const damaged = blocks.findIndex((block) => !isCertificate(block));
  if (damaged >= 0) return `its certificate number ${damaged + 1} is damaged.`;
}

function* entryProblems(host: string, registry: Registry, all: ReadonlyMap<string, Registry>): Generator<SpecProblem> {
  const { mirrors = [], ca, username, password } = registry;
  const path = ["registries", host];
  if (mirrors.length === 0 && [ca, username, password].every((value) => value === undefined))
    yield { path, message: "sets nothing. Give `mirrors`, `ca`, or `username` and `password`." };
  if ((username === undefined) !== (password === undefined))
    yield { path, message: "a login needs both `username` and `password`." };
  const message = ca !== undefined && authorityProblem(ca);
  if (message) yield { path: [...path, "ca"], message };
  for (const [index, url] of mirrors.map((mirror) => new URL(mirror)).entries()) {
    if (url.protocol === "http:" && all.get(url.host)?.password !== undefined)
      yield { path: [...path, "mirrors", index], message: `would send ${url.host} its login in the clear. Use https.` };
  }
}

/** `files` are those that the engine writes for the registries. */
export function* registryProblems(spec: Spec, files: readonly FileSpec[]): Generator<SpecProblem> {
  const all = new Map(Object.entries(spec.registries ?? {}));
  for (const [host, registry] of all) yield* entryProblems(host, registry, all);
  for (const [name, group] of Object.entries(spec.nodeGroups)) {
    for (const path of Object.keys(group.files ?? {}).filter((own) =>
      files.some((file) => overlapsPath(own, file.path)),
    )) {
      const message = `${quote(path)} is written for \`registries\`. Remove one of the two.`;
      yield { path: ["nodeGroups", name, "files", path], onKey: true, message };
    }
  }
}
