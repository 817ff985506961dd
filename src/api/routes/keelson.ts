/** Keelson's own routes, which are mostly for what is too large for an RPC message. They take no cookie. */
import { createReadStream } from "node:fs";
import type { ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import { type ErrorCode, KeelsonError, messageOf } from "../../basics/errors.ts";
import { makeBackup, restoreBackup } from "../../controller/backup/backups.ts";
import { controllerContent } from "../../controller/backup/controller-state.ts";
import type { Dependencies } from "../../controller/dependencies.ts";
import { addResourceUpload, addUpload } from "../../controller/edits/charm-uploads.ts";
import { loadImages } from "../../controller/images/load.ts";
import { fetchAgain } from "../../controller/machines/fetch-again.ts";
import type { Blob } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import { toFailure } from "../../rpc/envelope.ts";
import { visibleTo } from "../facades/handlers.ts";
import {
  agentThatNeedsBlob,
  anyone,
  anyUser,
  backupTaker,
  clusterAdmin,
  modelAdmin,
  superuser,
  writerOfAnyCluster,
} from "../http/access.ts";
import { tagAndPassword } from "../http/logins.ts";
import { type Api, type Exchange, queryOf, type Route } from "../http/route.ts";
import { receiveCharm, receiveResource } from "../juju/deploying/upload-routes.ts";
import { renderMetrics } from "./metrics.ts";
import { restoreInPlace } from "./restore-in-place.ts";

const statuses: Partial<Record<ErrorCode, number>> = {
  invalid: 400,
  unauthorized: 401,
  "not-found": 404,
  refused: 409,
};

interface JsonRoute<Granted> extends Omit<Route<Granted>, "handle"> {
  /** Returns the JSON to answer with, or nothing if it has answered by itself. */
  handle(exchange: Exchange, granted: Granted): Promise<unknown>;
}

function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

function route<Granted>(declared: JsonRoute<Granted>): Route<Granted> {
  return {
    ...declared,
    async handle(exchange, granted) {
      const result = await declared.handle(exchange, granted);
      if (result !== undefined) sendJson(exchange.response, 200, result);
    },
  };
}

const uploadOf = ({ body }: Exchange): AsyncIterable<Uint8Array> => body.take(Number.POSITIVE_INFINITY);

/** Returns the path of a blob's file, which is fetched again if the cache has lost it. */
async function locateBlob(
  { artifacts, clusterFiles, charms }: Pick<Dependencies, "artifacts" | "clusterFiles" | "charms">,
  state: State,
  blob: Blob,
): Promise<string> {
  const stores = [clusterFiles.blobsOf(state.cluster.uuid), artifacts.blobs, charms.blobs];
  if (!stores.some((blobs) => blobs.has(blob))) await fetchAgain(artifacts, state, blob);
  const holder = stores.find((blobs) => blobs.has(blob));
  if (holder) return holder.pathOf(blob.sha256);
  throw new KeelsonError(
    "not-found",
    `the controller's cache has lost ${blob.sha256}`,
    "Restart the controller to fetch it again.",
  );
}

const routes: readonly Route[] = [
  route({
    method: "GET",
    path: "/health",
    access: anyone,
    handle: async () => ({ status: "running" }),
  }),
  route({
    method: "GET",
    path: "/authority",
    // `keelson login` asks for this before it has a login, and checks it against a fingerprint.
    access: anyone,
    handle: async ({ controller }) => ({ certificate: controller.deps.gateway.ca }),
  }),
  route({
    method: "GET",
    path: "/metrics",
    access: anyUser,
    async handle({ controller, response }, user) {
      const text = await renderMetrics(controller, visibleTo(user), user.levelOn() === "superuser");
      response.writeHead(200, { "content-type": "text/plain; version=0.0.4" }).end(text);
    },
  }),
  route({
    method: "PUT",
    path: "/restore",
    access: superuser("Making a cluster"),
    handle: (exchange, user) => restoreBackup(exchange.controller, user.actor, uploadOf(exchange)),
  }),
  route({
    method: "PUT",
    path: "/charms",
    // This only stores the archive. Writers need it, since their `up` sends the charms that the cluster has already.
    access: writerOfAnyCluster,
    handle: (exchange, user) => addUpload(exchange.controller.deps, user.actor, uploadOf(exchange)),
  }),
  route({
    method: "PUT",
    path: "/resources",
    access: writerOfAnyCluster,
    handle: (exchange, user) => addResourceUpload(exchange.controller.deps, user.actor, uploadOf(exchange)),
  }),
  route({
    method: "GET",
    path: "/resources/*",
    // This gives a file's size and never its content, so that a client which has the file need not send it again.
    access: writerOfAnyCluster,
    async handle({ controller, segments: [digest = ""] }) {
      if (!/^[0-9a-f]{64}$/.test(digest)) throw new KeelsonError("invalid", "a resource is named by its SHA-256");
      return controller.deps.charms.reuse(digest);
    },
  }),
  route({
    method: "POST",
    path: "/model/*/charms",
    access: modelAdmin("Adding a charm"),
    handle: receiveCharm,
  }),
  route({
    method: "PUT",
    path: "/model/*/charms/*",
    access: modelAdmin("Adding a charm"),
    handle: receiveCharm,
  }),
  route({
    method: "PUT",
    path: "/model/*/applications/*/resources/*",
    access: modelAdmin("Attaching a resource"),
    handle: receiveResource,
  }),
  route({
    method: "GET",
    path: "/model/*/blobs/*",
    access: agentThatNeedsBlob,
    async handle({ controller, response }, { state, blob }) {
      await pipeline(createReadStream(await locateBlob(controller.deps, state, blob)), response);
    },
  }),
  route({
    method: "PUT",
    path: "/clusters/*/images",
    access: clusterAdmin("Loading images"),
    handle: (exchange, { user, state }) => loadImages(exchange.controller, state, user.actor, uploadOf(exchange)),
  }),
  route({
    method: "PUT",
    path: "/clusters/*/restore",
    access: clusterAdmin("A restore in place"),
    handle: restoreInPlace,
  }),
  route({
    method: "GET",
    path: "/clusters/*/backup",
    access: backupTaker,
    async handle({ controller, request, response }, { user, state }) {
      const { uuid, name } = state.cluster;
      const query = queryOf(request);
      const terms = { snapshot: query.get("snapshot") ?? undefined, volumes: query.has("volumes") };
      const record = (message: string, level?: "warning"): Promise<void> =>
        controller.deps.store.transact(uuid, user.actor, (draft) => draft.record(name, message, level));
      await makeBackup(controller, state, terms, (content) =>
        // Once the answer has begun, it has no way to carry a reason.
        pipeline(content, response).catch(async (error: unknown) => {
          await record(`a backup was broken off: ${messageOf(error)}`, "warning");
          throw error;
        }),
      );
      await record("backed up");
    },
  }),
  route({
    method: "GET",
    path: "/controller/backup",
    access: superuser("A backup of the controller"),
    async handle({ controller: { deps }, response }, { actor }) {
      await deps.store.note({ ledger: "users", actor, subject: "controller", message: "gave out a backup of itself" });
      await pipeline(await controllerContent(deps), response);
    },
  }),
];

async function fail({ body, response }: Exchange, error: unknown): Promise<void> {
  const failure = error instanceof KeelsonError ? error : new KeelsonError("failed", messageOf(error));
  // A client that is still sending would see a broken pipe, and not the reason, so the rest of its upload is read first.
  // That is not done for a stranger, whose refusal has no hint.
  if (failure.code !== "unauthorized" || failure.hint) await body.discard();
  if (response.headersSent) response.destroy();
  else sendJson(response, statuses[failure.code] ?? 500, toFailure(failure));
}

export const keelsonApi: Api = {
  owns: () => true,
  // Juju puts a charm at `/model-UUID/charms/NAME`, as if the model were a bucket of S3.
  normalize: (path) => path.replace(/^\/model-(?=[^/]+\/charms\/)/, "/model/"),
  logins: [tagAndPassword],
  routes,
  fallback: {
    access: anyUser,
    handle: () => Promise.reject(new KeelsonError("not-found", "no such route")),
  },
  fail,
};
