import type { FileSpec } from "../../sdk/host.ts";
import { sha256 } from "../../system/digest.ts";

interface Known {
  readonly files: readonly FileSpec[];
  readonly more: readonly string[];
  readonly digest: string;
}

const briefCopyOf = (file: FileSpec): FileSpec => ({ ...file, content: file.stamp === undefined ? file.content : "" });

const isSameFile = (a: FileSpec, b: FileSpec | undefined): boolean =>
  a.path === b?.path && a.mode === b.mode && a.stamp === b.stamp && (a.stamp !== undefined || a.content === b.content);

/** The digests of services' inputs. Nearly every pass has the inputs of the last, and comparing is cheaper than hashing. */
export class Digests {
  private readonly known = new Map<string, Known>();

  of(key: string, files: readonly FileSpec[], more: readonly string[]): string {
    const last = this.known.get(key);
    const isSame =
      last?.files.length === files.length &&
      last.more.length === more.length &&
      files.every((file, index) => isSameFile(file, last.files[index])) &&
      more.every((text, index) => text === last.more[index]);
    if (isSame) return last.digest;
    const copies = files.map(briefCopyOf);
    const digest = sha256(JSON.stringify([copies, more]));
    this.known.set(key, { files: copies, more, digest });
    return digest;
  }
}
