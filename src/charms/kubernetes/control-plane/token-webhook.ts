/**
 * The service that checks workers' tokens for the API server on its machine. It is a program of its own, and reads a
 * file of hashes, so that tokens come and go with no restart and keep working with the agent stopped.
 * It also tells balancers whether that API server is ready, which the server tells only those who have credentials.
 */
import { createHash } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { createServer as createPlainServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer, get } from "node:https";
import { json } from "node:stream/consumers";
import type { TLSSocket } from "node:tls";
import type { TokenIdentity } from "./tokens.ts";

const [port, hashesPath = "", identityPath = "", caPath = "", caller, readinessPort, readyUrl = "", clientPath = ""] =
  process.argv.slice(2);
let loaded = { stamp: "", identities: new Map<string, TokenIdentity>() };

function identities(): Map<string, TokenIdentity> {
  const { ino, ctimeMs, size } = statSync(hashesPath);
  const stamp = `${ino} ${ctimeMs} ${size}`;
  if (stamp !== loaded.stamp)
    loaded = { stamp, identities: new Map(Object.entries(JSON.parse(readFileSync(hashesPath, "utf8")))) };
  return loaded.identities;
}

async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
  if ((request.socket as TLSSocket).getPeerCertificate().subject?.CN !== caller)
    return void response.writeHead(403).end();
  const known = identities();
  if (request.method !== "POST") return void response.end("ok");
  const review = (await json(request)) as { spec?: { token?: unknown } };
  const user = known.get(createHash("sha256").update(String(review.spec?.token)).digest("hex"));
  const status = { authenticated: user !== undefined, user };
  response.setHeader("content-type", "application/json");
  response.end(JSON.stringify({ apiVersion: "authentication.k8s.io/v1", kind: "TokenReview", status }));
}

const identity = readFileSync(identityPath);
const ca = readFileSync(caPath);
createServer(
  { key: identity, cert: identity, ca, requestCert: true, rejectUnauthorized: true },
  (request, response) => {
    // Only the kind of error is logged: a parser's message could quote the token.
    answer(request, response).catch((error: Error) => {
      console.error(`could not answer a review: ${error.name}`);
      response.writeHead(500).end();
    });
  },
).listen(Number(port), "127.0.0.1");

const client = readFileSync(clientPath);
let readiness: Promise<boolean> | undefined;

/** However many ask, the API server is asked at most twice a second. */
function isReady(): Promise<boolean> {
  readiness ??= new Promise<boolean>((resolve) => {
    const options = { key: client, cert: client, ca, signal: AbortSignal.timeout(3000) };
    get(readyUrl, options, (response) => resolve(response.resume().statusCode === 200)).on("error", () =>
      resolve(false),
    );
  }).finally(() =>
    setTimeout(() => {
      readiness = undefined;
    }, 500),
  );
  return readiness;
}

const readinessServer = createPlainServer(async (request, response) => {
  if (request.url !== "/readyz") response.writeHead(404).end();
  else if (await isReady()) response.end("ok");
  else response.writeHead(503).end("not ready");
});
// Tokens must be checked whatever happens on this port, even if it is flooded or another program has it.
readinessServer.maxConnections = 200;
readinessServer.setTimeout(10_000);
readinessServer.on("error", (error) => console.error(`cannot tell balancers of readiness: ${error.message}`));
readinessServer.listen(Number(readinessPort), "0.0.0.0");
