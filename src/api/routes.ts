/** Plain HTTPS, for what is too large for a message. It takes the same logins, as basic authentication. */

import { createReadStream } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import { makeBackup, restoreBackup } from "../controller/backups.ts";
import type { Controller } from "../controller/controller.ts";
import { loadImages } from "../controller/images.ts";
import type { Caller } from "../controller/logins.ts";
import { denied } from "../model/commit.ts";
import { type ErrorCode, KeelsonError, messageOf } from "../model/errors.ts";
import { machineView } from "../model/visibility.ts";
import { toFailure } from "../rpc/envelope.ts";
import { ByteReader } from "../system/byte-reader.ts";
import { renderMetrics } from "./metrics.ts";

const statuses: Partial<Record<ErrorCode, number>> = {
  invalid: 400,
  unauthorized: 401,
  "not-found": 404,
  refused: 409,
};

function callerOf({ logins }: Controller, request: IncomingMessage, model?: string): Caller {
  const [, encoded = ""] = /^Basic (.*)$/.exec(request.headers.authorization ?? "") ?? [];
  const [tag = "", ...password] = Buffer.from(encoded, "base64").toString().split(":");
  return logins.authenticate(tag, password.join(":"), model);
}

function userOf(controller: Controller, request: IncomingMessage): string {
  return callerOf(controller, request).actor;
}

/** An agent may have only the blobs that its view names. */
function blobPath(controller: Controller, request: IncomingMessage, model: string, digest: string): string {
  const { store, artifacts, clusterFiles, charms } = controller.deps;
  const [caller, state] = [callerOf(controller, request, model), store.cluster(model)];
  const { surroundings, units = {} } = caller.kind === "agent" && state ? machineView(state, caller.machine) : {};
  const blob = [
    ...Object.values(surroundings?.images ?? {}).map((image) => image.blob),
    ...Object.values(surroundings?.artifacts ?? {}),
    ...Object.values(units).flatMap(({ guest }) => guest?.archive ?? []),
  ].find(({ sha256 }) => sha256 === digest);
  if (!blob) throw denied();
  const holder = [clusterFiles.blobsOf(model), artifacts.blobs, charms.blobs].find((blobs) => blobs.has(blob));
  if (!holder)
    throw new KeelsonError(
      "not-found",
      `the controller's cache has lost ${digest}`,
      "Restart the controller to fetch it again.",
    );
  return holder.pathOf(digest);
}

/** Returns the JSON to answer with, or nothing if it has streamed its answer. */
async function route(
  controller: Controller,
  request: IncomingMessage,
  upload: ByteReader,
  response: ServerResponse,
): Promise<unknown> {
  const line = `${request.method} ${request.url}`;
  if (line === "GET /health") return { status: "running" };
  if (line === "GET /metrics") {
    userOf(controller, request);
    const text = await renderMetrics(controller, controller.deps.store.clusters());
    return void response.writeHead(200, { "content-type": "text/plain; version=0.0.4" }).end(text);
  }
  const body = (): AsyncIterable<Uint8Array> => upload.take(Number.POSITIVE_INFINITY);
  if (line === "PUT /restore") return restoreBackup(controller, userOf(controller, request), body());
  if (line === "PUT /charms") {
    userOf(controller, request);
    const { charms, store } = controller.deps;
    await charms.sweep((used) =>
      store.clusters().some((state) => state.all("charm").some(({ blob }) => blob.sha256 === used)),
    );
    return charms.add(body());
  }

  const [, model, digest] = /^GET \/model\/([\w-]+)\/blobs\/([0-9a-f]{64})$/.exec(line) ?? [];
  if (model && digest) return pipeline(createReadStream(blobPath(controller, request, model, digest)), response);

  const [, method, name, what] = /^(GET|PUT) \/clusters\/([^/]+)\/(\w+)$/.exec(line) ?? [];
  if (name) {
    const actor = userOf(controller, request);
    const state = controller.clusters.require(decodeURIComponent(name));
    if (method === "PUT" && what === "images") return loadImages(controller, state, actor, body());
    if (method === "GET" && what === "backup")
      return makeBackup(controller, state, actor, (content) => pipeline(content, response));
  }
  userOf(controller, request);
  throw new KeelsonError("not-found", "no such route");
}

export async function serveRequest(
  controller: Controller,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const answer = (status: number, body: unknown): void =>
    void response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  const upload = new ByteReader(request);
  try {
    const result = await route(controller, request, upload, response);
    if (result !== undefined) answer(200, result);
  } catch (error) {
    const failure = error instanceof KeelsonError ? error : new KeelsonError("failed", messageOf(error));
    // A client that is still sending would see a broken pipe, and not the reason. A stranger gets no such patience.
    if (failure.code !== "unauthorized") await upload.discard();
    if (response.headersSent) response.destroy();
    else answer(statuses[failure.code] ?? 500, toFailure(failure));
  }
}
