/** Juju's way to ask for storage: a pool, a count and a size, in any order and with commas between them. */
import { quote } from "../../basics/suggest.ts";

export interface Directive {
  readonly pool?: string;
  readonly count?: number;
  /** The size is in bytes. */
  readonly size?: number;
}

/** This is Juju's name for directories on a machine's own disk, which is what every store here is. */
export const onlyPool = "rootfs";

/** Reads a size as Juju does, for which `G`, `GB` and `GiB` are all powers of 1024, and a bare number is in MiB. */
export function parseJujuSize(text: string): number | undefined {
  const [, amount, prefix = "M"] = /^(\d{1,9}(?:\.\d+)?)(?:([MGTPEZY])(?:i?B?))?$/.exec(text) ?? [];
  if (amount === undefined) return;
  return Math.ceil(Number(amount) * 1024 ** ("MGTPEZY".indexOf(prefix) + 2));
}

function partOf(word: string): Directive | undefined {
  if (/^\d{1,9}$/.test(word)) return { count: Number(word) };
  if (/^[a-zA-Z][a-zA-Z0-9-]*$/.test(word)) return { pool: word };
  const size = parseJujuSize(word);
  return size === undefined || /\d$/.test(word) ? undefined : { size };
}

/** Returns the directive, or a sentence that says what is wrong with it. */
export function parseDirective(text: string): Directive | string {
  const words = text.split(",").flatMap((word) => word.trim() || []);
  if (words.length === 0) return "is empty. Give a count, a size such as 10G, or both.";
  let directive: Directive = {};
  for (const word of words) {
    const part = partOf(word);
    if (!part) return `${quote(word)} is not a count, a size such as 10G, or a pool.`;
    const [repeated] = Object.keys(part).filter((key) => key in directive);
    if (repeated) return `${quote(text)} gives its ${repeated} twice.`;
    directive = { ...directive, ...part };
  }
  return directive;
}

export function directiveProblem(text: string): string | undefined {
  const directive = parseDirective(text);
  if (typeof directive === "string") return directive;
  const { pool = onlyPool } = directive;
  if (pool !== onlyPool)
    return `there is no pool ${quote(pool)}. A store is a directory on its machine's disk, so say ${onlyPool} or leave the pool out.`;
}
