/**
 * Reads a log that Kubernetes rotates by size. `NAME.log` is the present file, and the earlier ones are
 * `NAME-TIME.log`, which gains `.gz` a little later. A log may be a gigabyte long, so only a bounded part is ever held.
 */

/** Runs a command on the machine that has the log, and returns what it prints. */
export type Run = (command: readonly string[]) => Promise<Buffer>;

export interface Part {
  readonly lines: readonly string[];
  /** It names the last of the rotated files before the one that was being read, and an offset in the latter. */
  readonly cursor: string;
}

interface Listing {
  /** The rotated files' paths, without `.gz`. The oldest comes first. */
  readonly rotated: readonly string[];
  /** The size of the present file. */
  readonly size: number;
  /** This changes when any file comes or goes. */
  readonly stamp: string;
}

const scripts = {
  list: '[ ! -d "$1" ] || find "$1" -maxdepth 1 -type f -ignore_readdir_race -printf "%s %p\\n"',
  from: 'if [ -e "$1" ]; then tail -c "+$2" "$1"; else gzip -cd "$1.gz" | tail -c "+$2"; fi | head -c "$3"',
  last: 'if [ -e "$1" ]; then head -c "$2" "$1"; else gzip -cd "$1.gz"; fi | tail -n "$3" | tail -c "$4"',
};

const lineEnd = 10;

export class RotatedLog {
  constructor(
    private readonly run: Run,
    private readonly path: string,
  ) {}

  /** Returns the last lines, in at most `budget` bytes. The first of them may have lost its start. */
  latest(count: number, budget: number): Promise<Part> {
    return this.steadily(async ({ rotated, size }) => {
      // The present file may end in half a line, which is left for the next reader.
      const present = size > 0 ? await this.script("last", this.path, size, count + 1, budget) : Buffer.alloc(0);
      const whole = present.subarray(0, present.lastIndexOf(lineEnd) + 1);
      let lines = linesIn(whole);
      let room = budget - present.length;
      for (const path of rotated.toReversed()) {
        if (lines.length >= count || room <= 0) break;
        const earlier = await this.script("last", path, Number.MAX_SAFE_INTEGER, count - lines.length, room);
        lines = linesIn(earlier).concat(lines);
        room -= earlier.length;
      }
      const offset = size - (present.length - whole.length);
      return { lines: lines.slice(Math.max(0, lines.length - count)), cursor: cursorOf(rotated.at(-1), offset) };
    });
  }

  /** Returns the next lines, in at most `budget` bytes. A line that is longer than that comes in pieces. */
  after(cursor: string, budget: number): Promise<Part> {
    const [, given = "0", before = ""] = /^(\d{1,15}) (.*)$/.exec(cursor) ?? [];
    return this.steadily(async ({ rotated, size }) => {
      const moved = rotated.find((path) => path > before);
      // A present file that is shorter than it was has been emptied or removed.
      const offset = !moved && Number(given) > size ? 0 : Number(given);
      if (!moved && offset === size) return { lines: [], cursor: cursorOf(before, offset) };
      const bytes = await this.script("from", moved ?? this.path, offset + 1, budget);
      if (moved && bytes.length < budget) return { lines: linesIn(bytes), cursor: cursorOf(moved, 0) };
      const taken = bytes.lastIndexOf(lineEnd) + 1 || (bytes.length === budget ? budget : 0);
      return { lines: linesIn(bytes.subarray(0, taken)), cursor: cursorOf(before, offset + taken) };
    });
  }

  /** Reads again if the files were rotated or compressed meanwhile. */
  private async steadily(read: (listing: Listing) => Promise<Part>): Promise<Part> {
    let listing = await this.list();
    for (let tries = 0; tries < 5; tries++) {
      const part = await read(listing);
      const { stamp } = listing;
      listing = await this.list();
      if (listing.stamp === stamp) return part;
    }
    throw new Error(`${this.path} is rotated faster than it can be read`);
  }

  private async list(): Promise<Listing> {
    const output = await this.script("list", this.path.replace(/\/[^/]*$/, ""));
    const sizes = new Map(
      [...output.toString().matchAll(/^(\d+) (.*)$/gm)].map(([, size, path = ""]) => [path, Number(size)]),
    );
    const paths = [...sizes.keys()].sort();
    const start = this.path.replace(/\.log$/, "-");
    const rotated = paths.map((path) => path.replace(/\.gz$/, "")).filter((path) => path.startsWith(start));
    return { rotated: [...new Set(rotated)], size: sizes.get(this.path) ?? 0, stamp: paths.join() };
  }

  private script(name: keyof typeof scripts, ...words: readonly (string | number)[]): Promise<Buffer> {
    return this.run(["sh", "-c", scripts[name], "sh", ...words.map(String)]);
  }
}

const cursorOf = (before: string | undefined, offset: number): string => `${offset} ${before ?? ""}`;

const linesIn = (bytes: Buffer): string[] => bytes.toString().split("\n").filter(Boolean);
