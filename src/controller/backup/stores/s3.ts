import { KeelsonError, messageOf } from "../../../basics/errors.ts";
import { formatSize } from "../../../basics/size.ts";
import type { StoredFile } from "../../../model/backup/schedule.ts";
import type { S3Address, S3Settings } from "../../../spec/settings/backups.ts";
import { ByteReader } from "../../../system/byte-reader.ts";
import { causeOf, elementsIn, S3Client, S3Refusal, textIn } from "./s3-client.ts";
import type { BackupStore } from "./store.ts";

/** One part is in memory at a time. Some servers insist that all but the last have the same size. */
export const partBytes = 32 * 1024 * 1024;
const mostParts = 10_000;
const mostPages = 200;
/** A download is given up when it has been cut off this often with nothing gained. */
const mostResumptions = 3;

const escaped = (text: string): string => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

/** A path in a bucket. */
export class S3Store implements BackupStore {
  private readonly client: S3Client;
  private readonly folder: string;

  constructor(
    private readonly address: S3Address,
    settings: S3Settings,
    private readonly signal?: AbortSignal,
  ) {
    this.client = new S3Client(address.bucket, settings);
    this.folder = address.path ? `${address.path}/` : "";
  }

  addressOf(name: string): string {
    return `s3://${this.address.bucket}/${this.folder}${name}`;
  }

  async list(prefix: string): Promise<StoredFile[]> {
    const files: StoredFile[] = [];
    const first = { "list-type": "2", delimiter: "/", prefix: this.folder + prefix };
    let token: string | undefined;
    for (let page = 0; page < mostPages; page++) {
      const query = { ...first, ...(token && { "continuation-token": token }) };
      const { xml } = await this.client.call({ method: "GET", query, signal: this.within(30_000) });
      if (!xml.includes("<ListBucketResult"))
        throw new KeelsonError(
          "failed",
          `what answers for ${this.addressOf("")} is no S3 server`,
          "Check the endpoint.",
        );
      for (const entry of elementsIn(xml, "Contents")) {
        const key = textIn(entry, "Key") ?? "";
        if (key.startsWith(first.prefix))
          files.push({ name: key.slice(this.folder.length), bytes: Number(textIn(entry, "Size")) });
      }
      token = textIn(xml, "IsTruncated") === "true" ? textIn(xml, "NextContinuationToken") : undefined;
      if (!token) return files;
    }
    throw new KeelsonError("failed", `${this.addressOf("")} holds too many objects to list`, "Use a path of its own.");
  }

  async write(name: string, content: AsyncIterable<Uint8Array>): Promise<void> {
    const { client, signal } = this;
    const key = this.folder + name;
    const reader = new ByteReader(content);
    let uploadId: string | undefined;
    try {
      let body = await reader.bytes(partBytes);
      if (await reader.atEnd()) return void (await client.call({ method: "PUT", key, body, signal }));
      uploadId = textIn((await client.call({ method: "POST", key, query: { uploads: "" }, signal })).xml, "UploadId");
      if (!uploadId)
        throw new KeelsonError("failed", `the server gave no id for the upload of ${this.addressOf(name)}`);
      const parts: string[] = [];
      for (; body.length > 0; body = await reader.bytes(partBytes)) {
        if (parts.length === mostParts)
          throw new KeelsonError("failed", `a backup in S3 can have at most ${formatSize(mostParts * partBytes)}`);
        const partNumber = `${parts.length + 1}`;
        const { etag } = await client.call({ method: "PUT", key, query: { partNumber, uploadId }, body, signal });
        parts.push(`<Part><PartNumber>${partNumber}</PartNumber><ETag>${escaped(etag)}</ETag></Part>`);
      }
      const list = Buffer.from(`<CompleteMultipartUpload>${parts.join("")}</CompleteMultipartUpload>`);
      await client.call({ method: "POST", key, query: { uploadId }, body: list, signal });
    } catch (error) {
      if (uploadId) await this.abortUpload(key, uploadId).catch(() => undefined);
      throw error;
    } finally {
      await reader.close();
    }
  }

  /** A download that is cut off goes on from where it was. */
  async *read(name: string): AsyncGenerator<Uint8Array> {
    const key = this.folder + name;
    for (let offset = 0, failures = 0; ; ) {
      const headers = offset > 0 ? { range: `bytes=${offset}-` } : undefined;
      const { status, body } = await this.client.stream({ method: "GET", key, headers, signal: this.signal });
      try {
        if (offset > 0 && status !== 206) throw new Error("it was cut off, and the server cannot resume it");
        for await (const chunk of body ?? []) {
          offset += chunk.length;
          failures = 0;
          yield chunk;
        }
        return;
      } catch (error) {
        await body?.cancel().catch(() => undefined);
        if (++failures > mostResumptions || this.signal?.aborted)
          throw new KeelsonError("failed", `cannot read ${this.addressOf(name)}: ${messageOf(causeOf(error))}`);
      }
    }
  }

  async remove(name: string): Promise<void> {
    try {
      await this.client.call({ method: "DELETE", key: this.folder + name, signal: this.within(60_000) });
    } catch (error) {
      if (!(error instanceof S3Refusal && error.status === 404)) throw error;
    }
  }

  /** The parts of an upload that never ended are in no listing, and are paid for until it is aborted. */
  async discardPartial(name: string): Promise<void> {
    const key = this.folder + name;
    const query = { uploads: "", prefix: key };
    const { xml } = await this.client.call({ method: "GET", query, signal: this.within(30_000) });
    for (const upload of elementsIn(xml, "Upload"))
      if (textIn(upload, "Key") === key) await this.abortUpload(key, textIn(upload, "UploadId"));
  }

  private async abortUpload(key: string, uploadId: string | undefined): Promise<void> {
    if (uploadId) await this.client.call({ method: "DELETE", key, query: { uploadId }, signal: this.within(30_000) });
  }

  /** `AbortSignal.any` holds its signals weakly, so this has a timer that keeps the one for the deadline alive. */
  private within(milliseconds: number): AbortSignal {
    const deadline = new AbortController();
    setTimeout(() => deadline.abort(new Error("it did not answer in time")), milliseconds).unref();
    return this.signal ? AbortSignal.any([this.signal, deadline.signal]) : deadline.signal;
  }
}
