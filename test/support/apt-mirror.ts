/** An apt repository for local machines, with what Juju's charms expect and what the tests' charms install. */
import { once } from "node:events";
import { createReadStream, existsSync, rmSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { basename, join } from "node:path";
import { expectedPackages } from "../../src/host/ubuntu/expectations.ts";
import { ensureImage, imagePath } from "../../src/providers/local/image.ts";
import { sha256 } from "../../src/system/digest.ts";
import { cacheDirectory } from "../../src/system/home.ts";
import { download, publish } from "./host-image.ts";
import { succeed } from "./site.ts";

const image = imagePath(cacheDirectory());
const packages = [...Object.keys(expectedPackages), "hello", "python3-venv"];
const repository = `${image}-packages-${sha256(packages.join()).slice(0, 8)}`;

/** This needs an uplink. */
export async function prepareAptMirror() {
  if (existsSync(repository)) return;
  console.error("setup: downloading the packages that the tests' charms need");
  await ensureImage(cacheDirectory(), { signal: new AbortController().signal, report: () => undefined });
  const work = `${repository}.partial`;
  await download(work, packages, { image });
  await publish(join(work, "archives"), repository);
  rmSync(work, { recursive: true });
}

/** It is on the loopback of the tests' namespace, which machines reach through their gateway. */
const address = "192.0.2.80";
export const mirrorUrl = `http://${address}:8080`;

/** It serves by file name whatever host is asked for, so it is a proxy as well. */
export async function serveApt(directory = repository) {
  await succeed(["ip", "address", "replace", `${address}/32`, "dev", "lo"]);
  const server = createServer((request, response) => {
    const path = join(directory, basename(request.url));
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats?.isFile()) createReadStream(path).pipe(response.writeHead(200, { "content-length": stats.size }));
    else response.writeHead(404, { "content-length": 0 }).end();
  });
  await once(server.listen(8080, address), "listening");
  return async () => {
    server.close().closeAllConnections();
    await succeed(["ip", "address", "delete", `${address}/32`, "dev", "lo"]);
  };
}

/** A shell line that makes a machine's apt use nothing else. */
export const useMirror = (url = mirrorUrl) => `echo 'deb [trusted=yes] ${url}/ ./' >/etc/apt/sources.list`;
