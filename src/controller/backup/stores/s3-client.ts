/** Sends signed requests for one bucket, tries again where that can help, and says in words why one has failed. */
import { createHash } from "node:crypto";
import type { Response } from "undici";
import { fetchOutside } from "../../../artifacts/http.ts";
import { errnoOf, KeelsonError, messageOf } from "../../../basics/errors.ts";
import type { S3Settings } from "../../../spec/settings/backups.ts";
import { ByteReader } from "../../../system/byte-reader.ts";
import { backoff, pause, systemClock } from "../../../system/clock.ts";

export interface S3Request {
  readonly method: "GET" | "PUT" | "POST" | "DELETE";
  /** Without a key, the request is about the bucket. */
  readonly key?: string;
  readonly query?: Readonly<Record<string, string>>;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: Uint8Array;
  /** Without this, only a server that is silent for five minutes is given up. */
  readonly signal?: AbortSignal;
}

const defaultRegion = "us-east-1";
const tries = 4;
/** A page of a listing has a thousand keys of up to 1 KiB. */
const longestAnswer = 4 * 1024 * 1024;

const entities: Readonly<Record<string, string>> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

/** Returns what each element of this name holds. S3's answers have no attributes or nesting that would need a parser. */
export function elementsIn(xml: string, name: string): string[] {
  const parts = xml.split(`<${name}>`).slice(1);
  return parts.map((part) => part.split(`</${name}>`, 1)[0] ?? "");
}

export function textIn(xml: string, name: string): string | undefined {
  return elementsIn(xml, name)[0]?.replace(/&(#x?)?(\w{1,6});/g, (whole, numeric?: string, code = "") =>
    numeric ? String.fromCharCode(Number.parseInt(code, numeric === "#x" ? 16 : 10)) : (entities[code] ?? whole),
  );
}

/** A bucket with a dot in its name does not match Amazon's certificate as a host name. */
export function bucketUrlOf(bucket: string, { endpoint, region = defaultRegion, pathStyle }: S3Settings): string {
  const url = new URL(endpoint ?? `https://s3.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}`);
  const base = url.pathname.replace(/\/$/, "");
  const isInPath = pathStyle ?? (endpoint !== undefined || /[._]/.test(bucket));
  return isInPath ? `${url.origin}${base}/${bucket}` : `${url.protocol}//${bucket}.${url.host}${base}`;
}

const credentialsHint = "Check the access key, its secret, and what it is allowed to do in the bucket.";
const hints: Readonly<Record<string, string>> = {
  AccessDenied: credentialsHint,
  InvalidAccessKeyId: credentialsHint,
  SignatureDoesNotMatch: credentialsHint,
  NoSuchBucket: "Make the bucket, or correct its name.",
  RequestTimeTooSkewed: "Set this machine's clock.",
};

/** The server has answered, and its answer is an error. */
export class S3Refusal extends KeelsonError {
  constructor(
    subject: string,
    readonly status: number,
    xml: string,
    region?: string,
  ) {
    const code = textIn(xml, "Code") ?? "";
    const said = [status, code, textIn(xml, "Message")?.replace(/\.$/, "")].filter(Boolean).join(" ");
    const hint = region ? `The bucket is in the region ${region}.` : new Map(Object.entries(hints)).get(code);
    super(status === 404 ? "not-found" : "failed", `${subject}: ${said.replace(/\s+/g, " ").slice(0, 300)}`, hint);
  }
}

/** `fetch` fails with words that say nothing, and has the reason as their cause. */
export function causeOf(error: unknown): unknown {
  return error instanceof Error && error.cause !== undefined ? causeOf(error.cause) : error;
}

async function textOf({ body }: Response): Promise<string> {
  if (!body) return "";
  const reader = new ByteReader(body);
  return (await reader.bytes(longestAnswer).finally(() => reader.close())).toString();
}

export class S3Client {
  private readonly url: string;

  constructor(
    private readonly bucket: string,
    private readonly settings: S3Settings,
  ) {
    this.url = bucketUrlOf(bucket, settings);
  }

  /** The caller reads the response's body. */
  stream(request: S3Request): Promise<Response> {
    return this.persist(request, () => this.send(request));
  }

  /** A request that takes long is answered with 200 at once, and may have an error in its body all the same. */
  call(request: S3Request): Promise<{ xml: string; etag: string }> {
    return this.persist(request, async () => {
      const response = await this.send(request);
      const xml = await textOf(response);
      if (xml.includes("<Error>")) throw new S3Refusal(this.subjectOf(request), 500, xml);
      return { xml, etag: response.headers.get("etag") ?? "" };
    });
  }

  private subjectOf({ method, key }: S3Request): string {
    const verb = { GET: key ? "read" : "list", PUT: "write", POST: "write", DELETE: "delete" }[method];
    return `cannot ${verb} s3://${this.bucket}${key ? `/${key}` : ""} at ${new URL(this.url).host}`;
  }

  private async send(request: S3Request): Promise<Response> {
    const { method, key = "", query = {}, body, signal } = request;
    const { accessKeyId = "", secretAccessKey = "", sessionToken, region = defaultRegion, ca } = this.settings;
    const digest = (algorithm: string) => createHash(algorithm).update(body ?? "");
    const pairs = Object.entries(query).map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
    const url = `${this.url}/${key}${pairs.length > 0 ? `?${pairs.join("&")}` : ""}`;
    const headers = {
      ...request.headers,
      "x-amz-content-sha256": digest("sha256").digest("hex"),
      // A bucket with Object Lock takes no upload without this.
      ...(body && { "content-md5": digest("md5").digest("base64") }),
    };
    const { AwsV4Signer } = await import("aws4fetch");
    const terms = { method, url, headers, accessKeyId, secretAccessKey, sessionToken, region, service: "s3" };
    const signed = Object.fromEntries((await new AwsV4Signer(terms).sign()).headers);
    const init = { method, body, signal, headers: { ...signed, "accept-encoding": "identity" } };
    const response = await fetchOutside(url, { ...init, redirect: "manual" }, { ca });
    if (response.ok) return response;
    const actual = response.headers.get("x-amz-bucket-region") ?? region;
    const xml = await textOf(response);
    throw new S3Refusal(this.subjectOf(request), response.status, xml, actual === region ? undefined : actual);
  }

  private async persist<T>(request: S3Request, attempt: () => Promise<T>): Promise<T> {
    for (let failures = 1; ; failures++) {
      try {
        return await attempt();
      } catch (error) {
        const isRefusal = error instanceof S3Refusal;
        const cause = causeOf(error);
        const isDistrust = /CERT|SIGNATURE/.test(errnoOf(cause) ?? "");
        const mayPass = isRefusal ? error.status >= 500 || [408, 429].includes(error.status) : !isDistrust;
        if (mayPass && failures < tries && !request.signal?.aborted) {
          await pause(systemClock, backoff(failures, 250, 5000), request.signal);
          continue;
        }
        if (isRefusal) throw error;
        const hint = isDistrust ? "If the server has a CA of your own, give that CA's certificate." : "";
        throw new KeelsonError("failed", `${this.subjectOf(request)}: ${messageOf(cause) || errnoOf(cause)}`, hint);
      }
    }
  }
}
