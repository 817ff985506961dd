/** Reads a stream in pieces of chosen sizes. At its end a piece comes back short. */
export class ByteReader {
  private readonly source: AsyncIterator<Uint8Array>;
  private rest: Uint8Array = new Uint8Array();

  constructor(source: AsyncIterable<Uint8Array>) {
    this.source = source[Symbol.asyncIterator]();
  }

  async *take(size: number): AsyncGenerator<Uint8Array> {
    for (let left = size; left > 0 && !(await this.atEnd()); ) {
      const piece = this.rest.subarray(0, left);
      this.rest = this.rest.subarray(piece.length);
      left -= piece.length;
      yield piece;
    }
  }

  async bytes(size: number): Promise<Buffer> {
    const pieces: Uint8Array[] = [];
    for await (const piece of this.take(size)) pieces.push(piece);
    return Buffer.concat(pieces);
  }

  /** Reads up to the next line end, which is dropped, or at most `limit` bytes. */
  async line(limit: number): Promise<string> {
    let line = Buffer.alloc(0);
    while (line.length < limit && line.at(-1) !== 10 && !(await this.atEnd())) {
      const end = this.rest.indexOf(10);
      line = Buffer.concat([line, await this.bytes(end < 0 ? this.rest.length : end + 1)]);
    }
    return line.toString().replace(/\n$/, "");
  }

  /** Reads to the end, or to the stream's failure. */
  async discard(): Promise<void> {
    while (!(await this.atEnd().catch(() => true))) this.rest = new Uint8Array();
  }

  /** Lets the source go, with whatever of it is unread. */
  async close(): Promise<void> {
    await this.source.return?.();
  }

  async atEnd(): Promise<boolean> {
    while (this.rest.length === 0) {
      const { done, value } = await this.source.next();
      if (done) return true;
      this.rest = value;
    }
    return false;
  }
}
