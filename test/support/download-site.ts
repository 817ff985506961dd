/** A server on loopback that stands in for upstream's sites, with an empty cache that is filled from it. */
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { extract } from "tar-stream";
import { onTestFinished } from "vitest";
import { Artifacts } from "../../src/artifacts/artifacts.ts";
import { hostArchitecture } from "../../src/artifacts/catalog.ts";
import { addonSources } from "../../src/engines/programs.ts";

export const ownArchitecture = hostArchitecture();
export const otherArchitecture = ownArchitecture === "amd64" ? "arm64" : "amd64";

/** Returns the server's URL. It is closed when the test ends. */
export async function serve(handler) {
  const server = createServer(handler);
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

export async function membersOf(archive) {
  const entries = extract();
  entries.end(archive);
  const members = new Map();
  for await (const entry of entries) members.set(entry.header.name, await buffer(entry));
  return members;
}

export class DownloadSite {
  /** Each path has its content, or a function that answers in its own way. */
  files = {};
  requests = [];
  /** The name has a space and a quote, which every program that is given a path in it must bear. */
  directory = mkdtempSync(join(tmpdir(), 'keelson "downloads-'));
  cache = join(this.directory, "cache");
  url = "";

  static async open() {
    const site = new DownloadSite();
    onTestFinished(() => rmSync(site.directory, { recursive: true }));
    site.url = await serve((request, response) => site.answer(request, response));
    return site;
  }

  answer(request, response) {
    this.requests.push(request);
    const file = this.files[request.url.split("?")[0]];
    if (file === undefined) return response.writeHead(404).end();
    if (typeof file === "function") return file(request, response);
    const from = Number(/\d+/.exec(request.headers.range)?.[0] ?? 0);
    response.writeHead(from ? 206 : 200).end(Buffer.from(file).subarray(from));
  }

  /** Writes a file under the site's directory, and returns its path. */
  save(name, content) {
    const path = join(this.directory, name);
    mkdirSync(join(path, ".."), { recursive: true });
    writeFileSync(path, content, { mode: 0o755 });
    return path;
  }

  artifacts(settings = {}) {
    const runtime = { execPath: join(this.directory, "own-node"), platform: "linux", config: { variables: {} } };
    const defaults = { cache: this.cache, bundles: this.directory, mirror: this.url, probeUrl: `${this.url}/probe` };
    return new Artifacts({ ...defaults, runtime, ...settings }, addonSources);
  }

  /** Returns the content of each artifact. */
  async fetch(ids, { on = ownArchitecture, current, ...settings } = {}) {
    const artifacts = this.artifacts(settings);
    const progress = { signal: new AbortController().signal, report: () => undefined };
    const blobs = await artifacts.fetch(ids, on, progress, current);
    return ids.map((id) => readFileSync(artifacts.blobs.pathOf(blobs.get(id).sha256)));
  }

  async fetchText(ids, options) {
    return (await this.fetch(ids, options)).map(String);
  }

  /** Lists the names under which the cache holds something. */
  stored() {
    return readdirSync(this.cache).includes("index") ? readdirSync(join(this.cache, "index")) : [];
  }
}
