/** Fails if a folder under src/ imports from one that is not below it. Tests may import what they like. */
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import ts from "typescript";

/** Lowest first. Folders on one line may not import each other. */
const layers = [
  ["basics"],
  ["spec"],
  ["model"],
  ["system"],
  ["rpc"],
  ["store", "artifacts", "pki"],
  ["sdk"],
  ["host", "interfaces"],
  ["clients"],
  ["testing", "charms"],
  ["addons"],
  ["engines"],
  ["providers"],
  ["operators"],
  ["agent", "controller"],
  ["api"],
  ["daemon"],
  ["cli"],
];

/**
 * Narrower rules. Charms have only what any charm's author has, and the model does no I/O.
 * @type {Record<string, RegExp>}
 */
const allowed = {
  charms: /^(charms\/|clients\/|interfaces\/|sdk\/index\.ts$|node:crypto$)/,
  interfaces: /^(interfaces\/|sdk\/index\.ts$)/,
  model: /^(model\/|spec\/|basics\/|node:util$|zod$|yaml$|fastest-levenshtein$)/,
};
/** A program that a charm runs as a service, and so no part of the charm. */
const programs = ["charms/kubernetes/control-plane/token-webhook.ts"];

const source = resolve(import.meta.dirname, "../src");
/** @param {string} folder */
const rankOf = (folder) => layers.findIndex((layer) => layer.includes(folder));

/** @type {string[]} */
const problems = [];
for (const file of readdirSync(source, { recursive: true, encoding: "utf8" })) {
  if (!file.endsWith(".ts") || file.endsWith(".test.ts")) continue;
  const [folder = ""] = file.split(sep);
  if (rankOf(folder) < 0) problems.push(`src/${file} is in no layer`);
  for (const { fileName } of ts.preProcessFile(readFileSync(join(source, file), "utf8")).importedFiles) {
    const isOurs = fileName.startsWith(".");
    const target = isOurs ? relative(source, resolve(source, dirname(file), fileName)) : fileName;
    const [other = ""] = target.split(sep);
    const reachesUp = isOurs && other !== folder && (rankOf(other) >= rankOf(folder) || other === "testing");
    if (reachesUp || (allowed[folder]?.test(target) === false && !programs.includes(file)))
      problems.push(`src/${file} may not import ${target}`);
  }
}
for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
