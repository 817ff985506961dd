/**
 * The mirror. `/<host>/<path>` stands for `https://<host>/<path>`, both for downloads and for a registry's `/v2/`.
 * Images are pushed to `/v2/<host>/<repository>`.
 */
import { once } from "node:events";
import { createReadStream, statSync } from "node:fs";
import { createServer, request as forward } from "node:http";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { pushClusterImages } from "./images.ts";
import { downloadDirectory } from "./places.ts";
import { startRegistry } from "./registry.ts";

/** GitHub and registry.k8s.io send a client elsewhere for the content itself, and so does the mirror. */
const isStoredElsewhere = (path) => /^\/github\.com\/|^\/[^/]+\/v2\/.+\/blobs\//.test(path);
const storage = "/storage";

function sendDownload(path, response) {
  const file = join(downloadDirectory, path);
  const found = statSync(file, { throwIfNoEntry: false });
  if (!found?.isFile()) return response.writeHead(404).end(`the tests' mirror has not built ${path}\n`);
  pipeline(createReadStream(file), response.writeHead(200, { "content-length": found.size }), () => undefined);
}

function askRegistry(socketPath, path, request, response) {
  const onward = forward({ socketPath, path, method: request.method, headers: request.headers }, (answer) =>
    pipeline(answer, response.writeHead(answer.statusCode, answer.headers), () => undefined),
  );
  request.pipe(onward).on("error", () => response.destroy());
}

function route(registrySocket, request, response) {
  const { pathname, search } = new URL(request.url, "http://mirror");
  if (pathname.startsWith("/v2/")) return askRegistry(registrySocket, request.url, request, response);
  if (isStoredElsewhere(pathname)) return response.writeHead(307, { location: storage + request.url }).end();
  const path = pathname.startsWith(`${storage}/`) ? pathname.slice(storage.length) : pathname;
  const [, host, rest] = /^\/([^/]+)\/v2\/(.*)$/.exec(path) ?? [];
  if (!host) return sendDownload(path, response);
  askRegistry(registrySocket, rest ? `/v2/${host}/${rest}${search}` : "/v2/", request, response);
}

/**
 * It listens on every address, so that nodes reach it too. Anyone may push, so it runs only in the tests' network
 * namespace. `requests` grows by the `method`, `url` and `client` address of each request.
 */
export async function startMirror() {
  if (!process.env.KEELSON_TEST_ROOT) throw new Error("the mirror runs only under scripts/isolated");
  const registry = await startRegistry();
  const requests = [];
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    requests.push({ method: request.method, url: request.url, client: request.socket.remoteAddress });
    route(registry.socket, request, response);
  });
  await once(server.listen(0, "0.0.0.0"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  await pushClusterImages(url);
  const stop = async () => {
    server.close();
    server.closeAllConnections();
    await registry.stop();
  };
  return { url, requests, stop };
}
