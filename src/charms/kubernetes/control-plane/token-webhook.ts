/**
 * The service that checks workers' and users' tokens for the API server on its machine. It is a program of its own, and
 * goes by two files, so that tokens come and go with no restart and keep working with the agent stopped.
 * It also tells balancers whether that API server is ready, which the server tells only those who have credentials.
 */
import { createHash } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { createServer as createPlainServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer, get } from "node:https";
import { json } from "node:stream/consumers";
import type { TLSSocket } from "node:tls";
import { acceptUserToken, publicKeysIn, type TokenTerms } from "../../../pki/user-token.ts";
import type { TokenIdentity } from "./tokens.ts";

const [port, hashesPath = "", identityPath = "", caPath = "", caller, ...more] = process.argv.slice(2);
const [readinessPort, readyUrl = "", clientPath = "", termsPath = ""] = more;

/** Returns a function that gives the file's content, and reads it again only when it has changed. */
function follow<T>(path: string): () => T {
  let loaded: { stamp: string; content: T } | undefined;
  return () => {
    const { ino, ctimeMs, size } = statSync(path);
    const stamp = `${ino} ${ctimeMs} ${size}`;
    if (stamp !== loaded?.stamp) loaded = { stamp, content: JSON.parse(readFileSync(path, "utf8")) as T };
    return loaded.content;
  };
}

const identities = follow<Readonly<Record<string, TokenIdentity>>>(hashesPath);
const terms = follow<TokenTerms>(termsPath);
const identity = readFileSync(identityPath);
const ca = readFileSync(caPath);
const authorityKeys = publicKeysIn(ca.toString());

/** With the credential's id, the audit log shows which of a user's kubeconfigs made a request. */
function userBehind(token: string): object | undefined {
  const claims = acceptUserToken(token, authorityKeys, terms(), Date.now());
  if (!claims) return;
  return {
    username: claims.subject,
    extra: { "authentication.kubernetes.io/credential-id": [`Keelson=${claims.id}`] },
  };
}

async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
  if ((request.socket as TLSSocket).getPeerCertificate().subject?.CN !== caller)
    return void response.writeHead(403).end();
  const known = identities();
  if (request.method !== "POST") return void response.end("ok");
  const review = (await json(request)) as { spec?: { token?: unknown } };
  const token = String(review.spec?.token);
  const user = known[createHash("sha256").update(token).digest("hex")] ?? userBehind(token);
  const status = { authenticated: user !== undefined, user };
  response.setHeader("content-type", "application/json");
  response.end(JSON.stringify({ apiVersion: "authentication.k8s.io/v1", kind: "TokenReview", status }));
}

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
