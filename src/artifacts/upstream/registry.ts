/** Reads one repository of a registry anonymously, through the OCI distribution API. */
import { z } from "zod";
import { KeelsonError } from "../../basics/errors.ts";
import { type Document, download, type Progress, readDocument, type Send } from "../download.ts";
import { fetchOutside } from "../http.ts";
import { throughMirror } from "./mirror.ts";
import { type Descriptor, hexOf, manifestTypes, parseDocument } from "./oci.ts";

/** The token is put into a header, so it must be one word. */
const token = z.string().regex(/^[!-~]+$/);
const grant = z.union([z.object({ token }), z.object({ access_token: token })]);

/** Returns the parameters of a `WWW-Authenticate` header that asks for a bearer token. */
export function bearerChallenge(header: string): Map<string, string> | undefined {
  const [, parameters] = /(?:^|,)\s*Bearer\s+(.*)$/i.exec(header) ?? [];
  if (!parameters) return;
  const challenge = new Map<string, string>();
  for (const [, name = "", quoted, bare] of parameters.matchAll(/(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))/g)) {
    const key = name.toLowerCase();
    if (!challenge.has(key)) challenge.set(key, quoted?.replace(/\\(.)/g, "$1") ?? bare ?? "");
  }
  return challenge;
}

export class Repository {
  readonly tag: string;
  private readonly path: string;
  private readonly base: string;
  /** A registry may redirect to another that asks for a token of its own, and each token goes only to the one that asked. */
  private readonly tokens = new Map<string, string>();

  /** `reference` is `<registry>/<path>:<tag>`. */
  constructor(
    readonly reference: string,
    private readonly mirror: string | undefined,
    private readonly progress: Progress,
  ) {
    const [, registry, path, tag] = /^([a-z0-9.:-]+)\/([a-z0-9._/-]+):(\w[\w.-]*)$/.exec(reference) ?? [];
    if (!registry || !path || !tag)
      throw new KeelsonError("invalid", `${reference} is not an image's name with a registry and a tag`);
    const host = registry === "docker.io" ? "registry-1.docker.io" : registry;
    this.tag = tag;
    this.path = path;
    this.base = throughMirror(mirror, `https://${host}/v2/${path}`);
  }

  manifest(tagOrDigest: string): Promise<Document> {
    const headers = { accept: manifestTypes.join(", ") };
    return readDocument(`${this.base}/manifests/${tagOrDigest}`, this.progress.signal, headers, this.send);
  }

  downloadBlob({ digest, size }: Descriptor, path: string): Promise<void> {
    const url = `${this.base}/blobs/${digest}`;
    return download({ url, sha256: hexOf(digest), size, title: this.reference, send: this.send }, path, this.progress);
  }

  /** `fetch` follows redirects, and takes the token off a request that leaves the registry for a blob store. */
  private readonly send: Send = async (url, init) => {
    const sendTo = (target: string): ReturnType<Send> => {
      const known = this.tokens.get(new URL(target).origin);
      const headers = known ? { ...init.headers, authorization: `Bearer ${known}` } : init.headers;
      return fetchOutside(target, { ...init, headers });
    };
    const response = await sendTo(url);
    const challenge = response.status === 401 && bearerChallenge(response.headers.get("www-authenticate") ?? "");
    if (!challenge) return response;
    await response.body?.cancel();
    this.tokens.set(new URL(response.url).origin, await this.requestToken(challenge));
    return sendTo(response.url);
  };

  private async requestToken(challenge: ReadonlyMap<string, string>): Promise<string> {
    const url = this.tokenService(challenge.get("realm") ?? "");
    const service = challenge.get("service");
    if (service) url.searchParams.set("service", service);
    url.searchParams.set("scope", challenge.get("scope") ?? `repository:${this.path}:pull`);
    const { content } = await readDocument(url.href, this.progress.signal);
    const granted = parseDocument(grant, content, `the token from ${url.origin}`);
    return "token" in granted ? granted.token : granted.access_token;
  }

  /** A mirror may have a token service of its own, or pass on the registry's challenge. */
  private tokenService(realm: string): URL {
    const url = URL.canParse(realm) ? new URL(realm) : undefined;
    if (url?.origin === new URL(this.base).origin) return url;
    if (url?.protocol === "https:") return new URL(throughMirror(this.mirror, url.href));
    throw new KeelsonError(
      "failed",
      `${this.base} asks for a token from ${JSON.stringify(realm)}, which is not an https:// URL`,
      "Check the mirror or proxy in between.",
    );
  }
}
