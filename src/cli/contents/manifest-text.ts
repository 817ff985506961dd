/** Reads Kubernetes objects from YAML or JSON, as kubectl does. No error quotes a value, since a manifest may be a Secret. */
import { Composer, type CST, type Document, isScalar, Lexer, LineCounter, Parser, type ScalarTag, visit } from "yaml";
import { KeelsonError } from "../../basics/errors.ts";
import { culpritsIn } from "../../basics/yaml/source.ts";
import type { AnyObject } from "../../clients/kubernetes/objects.ts";
import { isMap } from "../../spec/policy/field-tree.ts";

export interface PlacedObject {
  readonly object: AnyObject;
  /** This is `file:line`. */
  readonly place: string;
}

const scalarTag = (name: string, test: RegExp, resolve: (text: string) => unknown): ScalarTag => ({
  tag: `tag:yaml.org,2002:${name}`,
  default: true,
  test,
  resolve,
});

/** Kubernetes reads YAML 1.1's booleans and octal numbers, as in `defaultMode: 0644`, and none of its dates. */
const olderTags = [
  scalarTag("bool", /^(y|Y|yes|Yes|YES|on|On|ON)$/, () => true),
  scalarTag("bool", /^(n|N|no|No|NO|off|Off|OFF)$/, () => false),
  scalarTag("int", /^[-+]?0[0-7]+$/, (text) => Number.parseInt(text, 8)),
];

/** The schemas in definitions are far deeper than a cluster file may be. */
const deepest = 200;

type Refuse = (offset: number, message: string) => never;

/** Only the mistake's own lines are searched for its cause, since a ConfigMap's text may well hold a tab or a fence. */
function refuseBadSyntax(text: string, { errors, warnings }: Document.Parsed, refuse: Refuse): void {
  const [mistake] = [...errors, ...warnings.filter(({ code }) => code === "TAG_RESOLVE_FAILED")];
  if (!mistake) return;
  const [from, to] = mistake.pos;
  const lineStart = text.lastIndexOf("\n", from) + 1;
  const lineEnd = `${text}\n`.indexOf("\n", to);
  const [culprit] = culpritsIn(text.slice(lineStart, lineEnd));
  if (culprit) refuse(lineStart + culprit.offset, culprit.message.replace(/\.$/, ""));
  refuse(from, `this is not valid YAML (${mistake.code.toLowerCase().replaceAll("_", " ")})`);
}

function dataOf(document: Document.Parsed, refuse: Refuse): unknown {
  visit(document, {
    Map(_, { items }) {
      const seen = new Set<unknown>();
      for (const { key } of items) {
        if (!isScalar(key)) refuse(document.range[0], "a key is not text. If this is a template, make it a chart");
        else if (key.source !== "<<") {
          if (seen.has(key.source)) refuse(key.range?.[0] ?? 0, "this key is in its map twice");
          seen.add(key.source);
          key.value = key.source;
        }
      }
    },
    // A commit's hash can look like a number that is too large, as 12e3456 does.
    Scalar(_, scalar) {
      if (typeof scalar.value === "number" && !Number.isFinite(scalar.value)) scalar.value = scalar.source;
    },
  });
  try {
    // An alias that leads to itself fails only here.
    return JSON.parse(JSON.stringify(document.toJS({ maxAliasCount: 1000 })));
  } catch {
    return refuse(document.range[0], "this document has an alias that cannot be resolved, or too many");
  }
}

function problemOf(object: unknown): string | undefined {
  if (!isMap(object)) return "this document is not a Kubernetes object";
  const { apiVersion, kind, metadata } = object;
  if (typeof kind !== "string" || !/^[A-Za-z][A-Za-z0-9]*$/.test(kind)) return "this object has no valid `kind`";
  if (typeof apiVersion !== "string" || !/^([a-z0-9][a-z0-9.-]*\/)?[a-z0-9]+$/.test(apiVersion))
    return `this ${kind} has no valid \`apiVersion\``;
  if (apiVersion.startsWith("kustomize.config.k8s.io/"))
    return "this is a kustomization, which Keelson does not build. List the output of `kubectl kustomize` instead";
  const { name, namespace, labels, annotations } = isMap(metadata) ? metadata : ({} as Record<string, unknown>);
  if (typeof name !== "string" || !/^(?!\.\.?$)[^/%\p{Cc}]{1,253}$/u.test(name))
    return `this ${kind} has no valid \`metadata.name\``;
  if ((namespace ?? "") !== "" && (typeof namespace !== "string" || !/^[a-z0-9][a-z0-9-]{0,62}$/.test(namespace)))
    return `this ${kind} has no valid \`metadata.namespace\``;
  const isTexts = (map: unknown): boolean => isMap(map) && Object.values(map).every((each) => typeof each === "string");
  if (![labels ?? {}, annotations ?? {}].every(isTexts))
    return `this ${kind} has a label or an annotation that is not text. Put its value in quotes`;
}

/** What `kubectl get` adds would make the server refuse the object, or would never match. */
function withoutServerFields(object: AnyObject): AnyObject {
  const { status: _, ...fields } = object as AnyObject & { status?: unknown };
  const omitted = ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"];
  const entries = Object.entries(object.metadata).filter(([key, value]) => !omitted.includes(key) && value);
  return { ...fields, metadata: { ...Object.fromEntries(entries), name: object.metadata.name } };
}

/** This stops at the depth limit before anything recursive sees the text. */
function* tokensOf(text: string, lines: LineCounter, refuse: Refuse): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    if (parser.stack.length > deepest) refuse(parser.offset, `this is nested more than ${deepest} levels deep`);
  }
  yield* parser.end();
}

export function objectsInText(text: string, file: string): PlacedObject[] {
  const lineCounter = new LineCounter();
  const placeOf = (offset: number): string => `${file}:${lineCounter.linePos(offset).line}`;
  const refuse: Refuse = (offset, message) => {
    throw new KeelsonError("invalid", `${placeOf(offset)}: ${message}`);
  };
  const composer = new Composer({
    customTags: (tags) => [...olderTags, ...tags],
    merge: true,
    // The library's own check takes quadratic time.
    uniqueKeys: false,
    logLevel: "silent",
  });
  const documents = [...composer.compose(tokensOf(text, lineCounter, refuse))];
  if (text.includes("\uFFFD")) refuse(text.indexOf("\uFFFD"), "this is not UTF-8. Save the file as UTF-8");
  return documents.flatMap((document) => {
    refuseBadSyntax(text, document, refuse);
    const data = dataOf(document, refuse);
    const offset = document.contents?.range[0] ?? 0;
    const isList = isMap(data) && String(data.kind).endsWith("List") && Array.isArray(data.items);
    const objects: unknown[] = isList ? (data.items as unknown[]) : data === null ? [] : [data];
    return objects.map((object) => {
      const problem = problemOf(object);
      if (problem) refuse(offset, problem);
      return { object: withoutServerFields(object as AnyObject), place: placeOf(offset) };
    });
  });
}
