/** Plain HTTPS, for what is too large for a message. It takes the same logins, as basic authentication, and no cookie. */
import { createReadStream } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import { type ErrorCode, KeelsonError, messageOf } from "../../basics/errors.ts";
import { quote } from "../../basics/suggest.ts";
import { makeBackup, restoreBackup } from "../../controller/backup/backups.ts";
import { addUpload } from "../../controller/edits/charm-uploads.ts";
import type { Caller } from "../../controller/identity/logins.ts";
import { loadImages } from "../../controller/images/load.ts";
import { fetchAgain } from "../../controller/machines/fetch-again.ts";
import type { Services } from "../../controller/services.ts";
import { demand, type Level, reaches } from "../../model/access/access.ts";
import type { State } from "../../model/state/state.ts";
import { denied } from "../../model/views/commit.ts";
import { machineView } from "../../model/views/visibility.ts";
import { toFailure } from "../../rpc/envelope.ts";
import { cloudLoginMemo } from "../../spec/cloud-login.ts";
import { ByteReader } from "../../system/byte-reader.ts";
import { requireVisible, visibleTo } from "../facades/handlers.ts";
import { rememberUpload } from "../juju/uploads.ts";
import { renderMetrics } from "./metrics.ts";

const statuses: Partial<Record<ErrorCode, number>> = {
  invalid: 400,
  unauthorized: 401,
  "not-found": 404,
  refused: 409,
};

interface Exchange {
  readonly controller: Services;
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  body(): AsyncIterable<Uint8Array>;
}

interface User {
  readonly controller: Services;
  readonly actor: string;
  levelOn(cluster?: string): Level | undefined;
}

async function callerOf({ controller, request }: Exchange, model?: string): Promise<Caller> {
  const [, encoded = ""] = /^Basic (.*)$/.exec(request.headers.authorization ?? "") ?? [];
  const [tag = "", ...password] = Buffer.from(encoded, "base64").toString().split(":");
  return controller.logins.authenticate(tag, password.join(":"), model, request.socket.remoteAddress ?? "");
}

async function userOf(exchange: Exchange, model?: string): Promise<User> {
  const { controller, response } = exchange;
  const caller = await callerOf(exchange, model);
  if (caller.kind !== "user") throw denied();
  const { levelOn, leave } = controller.users.admit(caller, () => response.destroy());
  response.once("close", leave);
  return { controller, actor: caller.actor, levelOn };
}

function decoded(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    throw new KeelsonError("invalid", `${quote(part)} in the path is not percent-encoded UTF-8`);
  }
}

/** The cluster of this name, for one of its admins. */
function administered(user: User, name: string, what: string): State {
  const state = requireVisible(user, decoded(name));
  demand(user.levelOn(state.cluster.uuid), { level: "admin", what });
  return state;
}

/** An agent may have only the blobs that its view names. */
async function sendBlob(exchange: Exchange, model: string, digest: string): Promise<void> {
  const { store, artifacts, clusterFiles, charms } = exchange.controller.deps;
  const caller = await callerOf(exchange, model);
  const state = store.cluster(model);
  const { surroundings, units = {} } = caller.kind === "agent" && state ? machineView(state, caller.machine) : {};
  const blob = [
    ...Object.values(surroundings?.images ?? {}).map((image) => image.blob),
    ...Object.values(surroundings?.artifacts ?? {}),
    ...Object.values(units).flatMap(({ guest }) => guest?.archive ?? []),
  ].find(({ sha256 }) => sha256 === digest);
  if (!blob) throw denied();
  const shelves = [clusterFiles.blobsOf(model), artifacts.blobs, charms.blobs];
  if (state && !shelves.some((blobs) => blobs.has(blob))) await fetchAgain(artifacts, state, blob);
  const holder = shelves.find((blobs) => blobs.has(blob));
  if (!holder)
    throw new KeelsonError(
      "not-found",
      `the controller's cache has lost ${digest}`,
      "Restart the controller to fetch it again.",
    );
  await pipeline(createReadStream(holder.pathOf(digest)), exchange.response);
}

/** Each returns the JSON to answer with, or nothing if it has answered. A `*` is one part of the path. */
export const routes: Readonly<Record<string, (exchange: Exchange, ...parts: string[]) => Promise<unknown>>> = {
  "GET /health": async () => ({ status: "running" }),
  /** `login` checks it against a fingerprint. */
  "GET /authority": async ({ controller }) => ({ certificate: controller.deps.gateway.ca }),
  async "GET /metrics"(exchange) {
    const text = await renderMetrics(exchange.controller, visibleTo(await userOf(exchange)));
    exchange.response.writeHead(200, { "content-type": "text/plain; version=0.0.4" }).end(text);
  },
  async "PUT /restore"(exchange) {
    const { actor, levelOn } = await userOf(exchange);
    demand(levelOn(), { level: "superuser", what: "Making a cluster" });
    return restoreBackup(exchange.controller, actor, exchange.body());
  },
  /** It only stores the archive. A writer's `up` sends the charms that the cluster has already. */
  async "PUT /charms"(exchange) {
    const user = await userOf(exchange);
    if (!user.levelOn() && !visibleTo(user).some(({ cluster }) => reaches(user.levelOn(cluster.uuid), "write")))
      throw denied();
    return addUpload(user.controller.deps, user.actor, exchange.body());
  },
  async "POST /model/*/charms"(exchange, model = "") {
    const { controller, actor, levelOn } = await userOf(exchange, model);
    demand(levelOn(model), { level: "admin", what: "Adding a charm" });
    const charm = await addUpload(controller.deps, actor, exchange.body());
    const state = controller.deps.store.cluster(model);
    if (!state) throw denied();
    return { "charm-url": rememberUpload(state, charm) };
  },
  "GET /model/*/blobs/*": (exchange, model = "", digest = "") => sendBlob(exchange, model, digest),
  async "PUT /clusters/*/images"(exchange, name = "") {
    const user = await userOf(exchange);
    return loadImages(user.controller, administered(user, name, "Loading images"), user.actor, exchange.body());
  },
  async "GET /clusters/*/backup"(exchange, name = "") {
    const user = await userOf(exchange);
    const state = administered(user, name, "A backup");
    if (state.get("memo", cloudLoginMemo))
      demand(user.levelOn(), { level: "superuser", what: "A backup that holds cloud credentials" });
    const snapshot =
      new URL(exchange.request.url ?? "", "https://controller").searchParams.get("snapshot") ?? undefined;
    return makeBackup(user.controller, state, { actor: user.actor, snapshot }, (content) =>
      pipeline(content, exchange.response),
    );
  },
};

async function route(exchange: Exchange): Promise<unknown> {
  const line = `${exchange.request.method} ${exchange.request.url?.split("?")[0]}`;
  for (const [pattern, handle] of Object.entries(routes)) {
    const match = new RegExp(`^${pattern.replaceAll("*", "([^/]+)")}$`).exec(line);
    if (match) return handle(exchange, ...match.slice(1));
  }
  await userOf(exchange);
  throw new KeelsonError("not-found", "no such route");
}

export async function serveRequest(
  controller: Services,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const answer = (status: number, body: unknown): void =>
    void response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  const upload = new ByteReader(request);
  try {
    const result = await route({ controller, request, response, body: () => upload.take(Number.POSITIVE_INFINITY) });
    if (result !== undefined) answer(200, result);
  } catch (error) {
    const failure = error instanceof KeelsonError ? error : new KeelsonError("failed", messageOf(error));
    // A client that is still sending would see a broken pipe, and not the reason. A stranger gets no such patience.
    if (failure.code !== "unauthorized" || failure.hint) await upload.discard();
    if (response.headersSent) response.destroy();
    else answer(statuses[failure.code] ?? 500, toFailure(failure));
  }
}
