/** Edits a kubeconfig's text so that every line which is not Keelson's own stays exactly as it is. */
import { isDeepStrictEqual } from "node:util";
import { type Document, isMap, isNode, isScalar, isSeq, type Pair, parseDocument, stringify, visit } from "yaml";
import { KeelsonError } from "../../basics/errors.ts";

export const listNames = ["clusters", "users", "contexts"] as const;
export type ListName = (typeof listNames)[number];

export interface Entry {
  readonly name: string;
  readonly [field: string]: unknown;
}

export type KubeconfigData = Partial<Record<ListName, Entry[] | null>> & { "current-context"?: string | null };

const lineStart = (text: string, offset: number): number => text.slice(0, offset).lastIndexOf("\n") + 1;
const lineEnd = (text: string, offset: number): number => text.indexOf("\n", offset) + 1;
const splice = (text: string, from: number, to: number, insertion = ""): string =>
  text.slice(0, from) + insertion + text.slice(to);
const rangeOf = (node: unknown): readonly [number, number] =>
  isNode(node) && node.range ? [node.range[0], node.range[1]] : [0, 0];
const asYaml = (value: unknown): string => stringify(value, { lineWidth: 0, indentSeq: false, version: "1.1" });

function pairOf({ contents }: Document, key: string): Pair | undefined {
  return isMap(contents) ? contents.items.find((pair) => isScalar(pair.key) && pair.key.value === key) : undefined;
}

/** The entry goes first in its list, since a comment after the last one may be about what follows. */
function withEntry(text: string, document: Document, list: ListName, entry: Entry): string {
  const pair = pairOf(document, list);
  if (!pair) return text + asYaml({ [list]: [entry] });
  const [start, end] = rangeOf(pair.value);
  const isBlock = isSeq(pair.value) && !pair.value.flow;
  // `null` and `[]` make way for the list.
  const opened = isBlock ? text : splice(text, start, end);
  const indent = " ".repeat(isBlock ? start - lineStart(text, start) : 0);
  const place = lineEnd(opened, rangeOf(pair.key)[0]);
  return splice(opened, place, place, asYaml([entry]).replace(/^(?=.)/gm, indent));
}

function withoutEntry(text: string, document: Document, list: ListName, index: number): string {
  const item = document.getIn([list, index], true);
  if (!isNode(item)) return text;
  let end = 0;
  visit(item, {
    Scalar(_, scalar) {
      end = Math.max(end, rangeOf(scalar)[1]);
    },
  });
  return splice(text, lineStart(text, text.lastIndexOf("-", rangeOf(item)[0])), lineEnd(text, end - 1));
}

function withCurrentContext(text: string, document: Document, name: string): string {
  const pair = pairOf(document, "current-context");
  if (!pair) return text + asYaml({ "current-context": name });
  const [start, end] = rangeOf(pair.value);
  const value = asYaml(name).trimEnd();
  return splice(text, start, end, text[start - 1] === ":" ? ` ${value}` : value);
}

function dataOf(document: Document): KubeconfigData {
  const data: KubeconfigData = document.toJS() ?? {};
  for (const list of listNames) data[list] ??= [];
  return data;
}

/** Its text has plain line ends. */
export class KubeconfigText {
  private document: Document;

  constructor(
    public text: string,
    private readonly file: string,
  ) {
    this.document = parseDocument(text, { prettyErrors: false });
    const [error] = this.document.errors;
    const line = text.slice(0, error?.pos[0]).split("\n").length;
    if (error) throw this.refusal(`line ${line}: ${error.message}`);
    if (!isMap(this.document.contents) && this.document.toJS() !== null) throw this.refusal("it is not a map");
    const isList = (value: unknown): boolean => Array.isArray(value) && value.every((each) => each instanceof Object);
    const odd = listNames.find((list) => !isList(this.data[list]));
    if (odd) throw this.refusal(`its ${odd} are not a list of entries`);
  }

  get data(): KubeconfigData {
    return dataOf(this.document);
  }

  entries(list: ListName): Entry[] {
    return this.data[list] ?? [];
  }

  add(list: ListName, entry: Entry): void {
    const wanted = { ...this.data, [list]: [entry, ...this.entries(list)] };
    this.change(wanted, withEntry(this.whole, this.document, list, entry), (document) => {
      const sequence = document.get(list, true);
      if (isSeq(sequence)) sequence.items.unshift(document.createNode(entry));
      else document.set(list, document.createNode([entry]));
    });
  }

  /** Returns the entries that it has removed. */
  remove(list: ListName, isUnwanted: (entry: Entry) => boolean): Entry[] {
    const unwanted = this.entries(list).filter(isUnwanted);
    for (const _ of unwanted) {
      const index = this.entries(list).findIndex(isUnwanted);
      const wanted = { ...this.data, [list]: this.entries(list).toSpliced(index, 1) };
      this.change(wanted, withoutEntry(this.whole, this.document, list, index), (document) =>
        document.deleteIn([list, index]),
      );
    }
    return unwanted;
  }

  setCurrentContext(name: string): void {
    const wanted = { ...this.data, "current-context": name };
    this.change(wanted, withCurrentContext(this.whole, this.document, name), (document) =>
      document.set("current-context", name),
    );
  }

  private get whole(): string {
    return this.text === "" || this.text.endsWith("\n") ? this.text : `${this.text}\n`;
  }

  /**
   * Takes the spliced text if it reads as intended. It does not where the file is JSON or has lists in brackets. Such a
   * file is written anew, with its comments but not its spacing.
   */
  private change(wanted: KubeconfigData, spliced: string, rewrite: (document: Document) => void): void {
    const adopt = (text: string): boolean => {
      const document = parseDocument(text);
      if (document.errors.length > 0 || !isDeepStrictEqual(dataOf(document), wanted)) return false;
      this.text = text;
      this.document = document;
      return true;
    };
    if (
      this.text.trimStart().startsWith("{") &&
      !this.text.includes("#") &&
      adopt(`${JSON.stringify(wanted, null, 2)}\n`)
    )
      return;
    if (adopt(spliced)) return;
    rewrite(this.document);
    if (!adopt(this.document.toString({ lineWidth: 0 }))) throw this.refusal("its entries refer to one another");
  }

  private refusal(reason: string): KeelsonError {
    const hint = "It has been left as it is. Mend it, or name another file in KUBECONFIG.";
    return new KeelsonError("invalid", `cannot edit the kubeconfig ${this.file}: ${reason}`, hint);
  }
}
