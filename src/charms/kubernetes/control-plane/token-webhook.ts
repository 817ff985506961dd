/**
 * The service that checks workers' tokens for the API server on its machine. It is a program of its own, and reads a
 * file of hashes, so that tokens come and go with no restart and keep working with the agent stopped.
 */
import { createHash } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer } from "node:https";
import { json } from "node:stream/consumers";
import type { TLSSocket } from "node:tls";
import type { TokenIdentity } from "./tokens.ts";

const [port, hashesPath = "", identityPath = "", caPath = "", caller] = process.argv.slice(2);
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
createServer(
  { key: identity, cert: identity, ca: readFileSync(caPath), requestCert: true, rejectUnauthorized: true },
  (request, response) => {
    // Only the kind of error is logged: a parser's message could quote the token.
    answer(request, response).catch((error: Error) => {
      console.error(`could not answer a review: ${error.name}`);
      response.writeHead(500).end();
    });
  },
).listen(Number(port), "127.0.0.1");
