/** Fails if the source imports against its layers or in a circle, or crowds a folder. Tests may import what they like. */
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import ts from "typescript";

/**
 * Lowest first. A folder imports only from the lines above its own, so the folders on one line do not know each other.
 * A folder that is not listed belongs to its nearest parent that is. The providers' and engines' `*traits.ts` files are
 * pure declarations that the model reads, so they are a layer of their own.
 */
const layers = [
  ["basics"],
  ["releases"],
  ["spec"],
  ["traits"],
  ["model"],
  ["system"],
  ["rpc"],
  ["store", "artifacts", "pki"],
  ["oidc"],
  ["sdk"],
  ["host", "interfaces"],
  ["clients/kubernetes", "clients/docker"],
  ["charms/machine", "testing"],
  ["charms/kubernetes", "charms/swarm"],
  ["addons"],
  ["engines"],
  ["providers"],
  ["operators"],
  ["agent", "controller"],
  ["api"],
  ["daemon"],
  ["cli"],
];

const pure = [
  "basics/",
  "releases/",
  "spec/",
  "model/",
  "node:util",
  "zod",
  "yaml",
  "croner",
  "fastest-levenshtein",
  "@exodus/bytes/",
];
const sdk = ["sdk/index.ts", "interfaces/"];

/**
 * These folders may import only what starts with one of their prefixes. The lowest five do no I/O, and charms have
 * only what any charm's author has.
 * @type {Record<string, string[]>}
 */
const confined = {
  basics: pure,
  releases: pure,
  spec: pure,
  traits: pure,
  model: pure,
  interfaces: sdk,
  clients: [...sdk, "clients/", "node:crypto", "kubernetes-types/"],
  charms: [...sdk, "releases/", "clients/", "charms/", "node:crypto", "kubernetes-types/"],
};

/** A charm runs each of these as a program of its own, so they are not confined as the charm is. */
const programs = ["charms/kubernetes/control-plane/token-webhook.ts"];

const mostFilesInFolder = 15;

const source = resolve(import.meta.dirname, "../src");

/**
 * What a file imports: a path under src/, or the name of a package. Imports of types count too.
 * @param {string} file
 */
function importsOf(file) {
  const { importedFiles } = ts.preProcessFile(readFileSync(join(source, file), "utf8"));
  return importedFiles.map(({ fileName }) =>
    fileName.startsWith(".") ? relative(source, resolve(source, dirname(file), fileName)) : fileName,
  );
}

const files = readdirSync(source, { recursive: true, encoding: "utf8" })
  .filter((file) => file.endsWith(".ts") && !file.endsWith(".test.ts"))
  .sort();
const imports = new Map(files.map((file) => [file, importsOf(file)]));

/** @param {string} file */
const isTraits = (file) => /^(providers|engines)\/.*traits\.ts$/.test(file);

/**
 * The deepest listed folder that holds a file.
 * @param {string} file
 */
function layerOf(file) {
  const holders = layers.flat().filter((folder) => file.startsWith(`${folder}/`));
  const folder = isTraits(file) ? "traits" : (holders.sort((a, b) => b.length - a.length)[0] ?? "");
  return { folder, rank: layers.findIndex((layer) => layer.includes(folder)) };
}

/**
 * @param {string} file
 * @param {string} target
 */
function mayImport(file, target) {
  const [top = ""] = isTraits(file) ? ["traits"] : file.split("/");
  const prefixes = programs.includes(file) ? undefined : confined[top];
  if (prefixes && !isTraits(target) && !prefixes.some((prefix) => target.startsWith(prefix))) return false;
  if (!imports.has(target)) return true;
  const own = layerOf(file);
  const other = layerOf(target);
  return other.folder === own.folder || (other.rank < own.rank && other.folder !== "testing");
}

function* layerProblems() {
  for (const [file, targets] of imports) {
    if (layerOf(file).rank < 0) yield `src/${file} is in no layer`;
    for (const target of targets) if (!mayImport(file, target)) yield `src/${file} may not import ${target}`;
  }
}

/**
 * A depth-first search, which gives one circle for each edge that leads back into its own path.
 * @param {Map<string, Iterable<string>>} graph
 */
function circlesIn(graph) {
  /** @type {string[][]} */
  const circles = [];
  const finished = new Set();
  /** @type {(node: string, path: string[]) => void} */
  const visit = (node, path) => {
    if (path.includes(node)) {
      circles.push([...path.slice(path.indexOf(node)), node]);
    } else if (!finished.has(node)) {
      for (const next of graph.get(node) ?? []) visit(next, [...path, node]);
      finished.add(node);
    }
  };
  for (const node of graph.keys()) visit(node, []);
  return circles;
}

/** The imports between folders that stand side by side. A folder and its own subfolders may use each other. */
function siblingGraph() {
  /** @type {Map<string, Set<string>>} */
  const graph = new Map();
  for (const [file, targets] of imports) {
    for (const target of targets.filter((each) => imports.has(each) && !isTraits(each))) {
      const from = dirname(file).split("/");
      const to = dirname(target).split("/");
      const depth = from.findIndex((name, index) => name !== to[index]);
      // The layers judge the top folders.
      if (depth < 1 || depth >= to.length) continue;
      const folder = from.slice(0, depth + 1).join("/");
      graph.set(folder, (graph.get(folder) ?? new Set()).add(to.slice(0, depth + 1).join("/")));
    }
  }
  return graph;
}

function* circleProblems() {
  for (const circle of circlesIn(imports)) yield `files import each other in a circle: ${circle.join(" -> ")}`;
  for (const circle of circlesIn(siblingGraph())) yield `folders import each other in a circle: ${circle.join(" -> ")}`;
}

function* sizeProblems() {
  for (const folder of new Set(files.map(dirname))) {
    const count = files.filter((file) => dirname(file) === folder).length;
    if (count > mostFilesInFolder) yield `src/${folder} holds ${count} source files. Give some a folder of their own.`;
  }
}

const problems = [...layerProblems(), ...circleProblems(), ...sizeProblems()];
for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
