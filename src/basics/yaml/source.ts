import type { Document, Node, YAMLError, YAMLMap } from "yaml";
import {
  type Alias,
  Composer,
  type CST,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  Parser,
  visit,
} from "yaml";
import { quote } from "../suggest.ts";

export const maxDepth = 64;
const maxDocuments = 32;
/** What a file may grow to through aliases: each value counts 64, and each character 1. */
const maxWeight = 4 * 1024 * 1024;

/** The keys and indexes that lead to a value. */
export type Path = readonly (string | number)[];

export interface SourceProblem {
  readonly offset: number;
  readonly path: Path;
  readonly message: string;
}

/** YAML as plain data in which every scalar is the text that was typed, and where each part of it stands. */
export interface Source {
  /** Undefined when the text could not be read at all. */
  readonly data: unknown;
  readonly problems: readonly SourceProblem[];
  /** Returns the same data with YAML's own numbers, booleans and nulls, for a document that another program reads. */
  typedData(): unknown;
  offsetOf(path: Path, onKey: boolean): number;
  positionOf(offset: number): { line: number; col: number };
}

class Unreadable extends Error {
  constructor(
    readonly offset: number,
    message: string,
  ) {
    super(message);
  }
}

const tooDeep = (offset: number): Unreadable => new Unreadable(offset, `nested more than ${maxDepth} levels deep.`);

/** Stops at the depth limit before anything recursive sees the input. */
function* tokensOf(text: string, lines: LineCounter): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    if (parser.stack.length > maxDepth + 2) throw tooDeep(parser.offset);
  }
  yield* parser.end();
}

function explain({ code, message }: YAMLError): string {
  if (code === "BLOCK_AS_IMPLICIT_KEY") return 'unexpected ": ". Check the indentation, or quote the value.';
  if (code === "MULTILINE_IMPLICIT_KEY" || message.startsWith("Implicit map keys")) {
    return "expected `key: value`. Check the indentation, the colon and the space after it.";
  }
  return `${message}.`;
}

/** What is hard to see, or comes with text that was pasted. Each derails the lines around it, and ends its match. */
const culprits: readonly (readonly [RegExp, string])[] = [
  [/^ *\t(?=[ \t]*[^\s#])/gm, "a tab is used for indentation. Replace it with spaces."],
  [/^ *(?:-|[\w./-]+:)?[\u00A0\u2007\u202F\u3000]/gm, "this is a non-breaking space. Replace it with a plain one."],
  [/^`(?=``)/gm, "this is a Markdown fence. Remove the line."],
];

export function culpritsIn(text: string): SourceProblem[] {
  return culprits.flatMap(([pattern, message]) =>
    [...text.matchAll(pattern)].map((match) => ({ offset: match.index + match[0].length - 1, path: [], message })),
  );
}

function syntaxProblems(text: string, errors: readonly YAMLError[]): SourceProblem[] {
  const found = culpritsIn(text);
  return found.length > 0
    ? found
    : errors.map((error) => ({ offset: error.pos[0], path: [], message: explain(error) }));
}

const startOf = (node: unknown): number | undefined => (node as Node | null)?.range?.[0];

/** Turns a scalar that has no quotes and no tag into its value. */
type PlainScalar = (text: string) => unknown;

const asText: PlainScalar = (text) => text;
const withNulls: PlainScalar = (text) => (/^(|~|null|Null|NULL)$/.test(text) ? null : text);

/** A number that JSON could not carry exactly, or that YAML's versions read differently, such as `010`, stays text. */
const withTypes: PlainScalar = (text) => {
  if (/^(true|True|TRUE|false|False|FALSE)$/.test(text)) return /^t/i.test(text);
  const isNumber = /^[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$/.test(text);
  return isNumber && Math.abs(Number(text)) <= Number.MAX_SAFE_INTEGER ? Number(text) || 0 : withNulls(text);
};

class Reader {
  readonly problems: SourceProblem[] = [];
  readonly places = new Map<string, { key: number; value: number }>();
  private readonly targets = new Map<Alias, Node | undefined>();
  private weight = 0;

  constructor(
    document: Document,
    private readonly lines: LineCounter,
    private readonly plain: PlainScalar,
  ) {
    const anchors = new Map<string, Node>();
    visit(document, {
      Node: (_, node) => {
        if (isAlias(node)) this.targets.set(node, anchors.get(node.source));
        else if (node.anchor) anchors.set(node.anchor, node);
      },
    });
  }

  read(written: unknown, path: Path, depth: number): unknown {
    const node = this.resolve(written);
    const offset = startOf(written) ?? 0;
    if (depth > maxDepth) throw tooDeep(offset);
    const text = isScalar(node) ? (node.source ?? "") : "";
    this.weight += 64 + text.length;
    if (this.weight > maxWeight)
      throw new Unreadable(offset, "the file, with its aliases expanded, holds too much data.");
    if (isMap(node)) return this.readMap(node, path, depth);
    if (!isSeq(node)) {
      if (text.includes("\uFFFD"))
        this.problems.push({ offset, path, message: "is not UTF-8. Save the file as UTF-8." });
      const isPlain = !isScalar(node) || (node.type === "PLAIN" && !node.tag);
      return isPlain ? this.plain(text) : text;
    }
    return node.items.map((item, index) => {
      const at = startOf(item) ?? offset;
      this.places.set(JSON.stringify([...path, index]), { key: at, value: at });
      return this.read(item, [...path, index], depth + 1);
    });
  }

  private resolve(node: unknown): unknown {
    if (!isAlias(node)) return node;
    const target = this.targets.get(node);
    if (!target) throw new Unreadable(startOf(node) ?? 0, `no anchor &${node.source} comes before this alias.`);
    return target;
  }

  private readMap(node: YAMLMap, path: Path, depth: number): Record<string, unknown> {
    const entries = new Map<string, unknown>();
    const seen = new Map<string, number>();
    for (const pair of node.items) {
      const offset = startOf(pair.key) ?? startOf(node) ?? 0;
      const problem = (message: string): number => this.problems.push({ offset, path, message });
      const keyNode = this.resolve(pair.key);
      const key = isScalar(keyNode) ? keyNode.source : undefined;
      const earlier = key === undefined ? undefined : seen.get(key);
      if (key === undefined || key === "__proto__") problem("this cannot be a key.");
      else if (key === "<<") {
        for (const merged of [this.read(pair.value, path, depth + 1)].flat()) {
          if (typeof merged !== "object" || Array.isArray(merged)) problem('"<<" merges maps only.');
          else
            for (const [name, value] of Object.entries(merged ?? {})) if (!entries.has(name)) entries.set(name, value);
        }
      } else if (earlier !== undefined) {
        problem(`duplicate key ${quote(key)}, first on line ${this.lines.linePos(earlier).line}. Remove one.`);
      } else {
        seen.set(key, offset);
        this.places.set(JSON.stringify([...path, key]), { key: offset, value: startOf(pair.value) ?? offset });
        entries.set(key, this.read(pair.value, [...path, key], depth + 1));
      }
    }
    return Object.fromEntries(entries);
  }
}

const isEmpty = ({ contents, errors }: Document): boolean =>
  errors.length === 0 && (contents === null || (isScalar(contents) && contents.source === ""));

function sourceOf(document: Document, lines: LineCounter, plain: PlainScalar): Source {
  const reader = new Reader(document, lines, plain);
  const offsetOf = (path: Path, onKey: boolean): number => {
    if (path.length === 0) return startOf(document.contents) ?? 0;
    const place = reader.places.get(JSON.stringify(path));
    return place ? place[onKey ? "key" : "value"] : offsetOf(path.slice(0, -1), true);
  };
  const data = reader.read(document.contents, [], 0);
  const typedData = (): unknown => new Reader(document, lines, withTypes).read(document.contents, [], 0);
  return { data, typedData, problems: reader.problems, offsetOf, positionOf: (offset) => lines.linePos(offset) };
}

/** Gives `read` the documents that are not empty. A text that cannot be read at all becomes one source, with no data. */
function readDocuments(
  text: string,
  read: (documents: [Document.Parsed, ...Document.Parsed[]], lines: LineCounter) => [Source, ...Source[]],
): [Source, ...Source[]] {
  const lines = new LineCounter();
  const unreadable = (problems: SourceProblem[]): [Source] => [
    {
      data: undefined,
      typedData: () => undefined,
      problems,
      offsetOf: () => 0,
      positionOf: (offset) => lines.linePos(offset),
    },
  ];
  try {
    const composer = new Composer({ schema: "failsafe", uniqueKeys: false, merge: false });
    const [first, ...others] = [...composer.compose(tokensOf(text, lines))].filter((each) => !isEmpty(each));
    if (!first) throw new Unreadable(0, "the file is empty. `keelson init` writes a starter.");
    const errors = [first, ...others].flatMap((document) => document.errors);
    return errors.length > 0 ? unreadable(syntaxProblems(text, errors)) : read([first, ...others], lines);
  } catch (error) {
    if (error instanceof Unreadable) return unreadable([{ offset: error.offset, path: [], message: error.message }]);
    throw error;
  }
}

export function readYaml(text: string): Source {
  const [source] = readDocuments(text, ([document, second], lines) => {
    if (second) throw new Unreadable(second.range[0], "a second document starts here. A file holds one cluster.");
    return [sourceOf(document, lines, asText)];
  });
  return source;
}

/** A source for each document. Here a value that is left out, or is written as null, is told apart from empty text. */
export function readYamlStream(text: string): Source[] {
  return readDocuments(text, ([first, ...others], lines) => {
    const beyond = others[maxDocuments - 1];
    if (beyond) throw new Unreadable(beyond.range[0], `a file may hold at most ${maxDocuments} documents.`);
    return [sourceOf(first, lines, withNulls), ...others.map((document) => sourceOf(document, lines, withNulls))];
  });
}
