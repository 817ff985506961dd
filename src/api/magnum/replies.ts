/** The headers of Magnum's replies, and the shapes of its errors. */
import { randomUUID } from "node:crypto";
import { describeError, type ErrorCode, KeelsonError } from "../../basics/errors.ts";
import type { Exchange } from "../http/route.ts";
import { HttpError, type Reply } from "./call.ts";
import { microversionOf, microversions } from "./microversions.ts";

const statuses: Partial<Record<ErrorCode, number>> = { invalid: 400, refused: 400, "not-found": 404, unavailable: 503 };

const newRequestId = (): string => `req-${randomUUID()}`;

export function sendReply({ request, response }: Exchange, { status, body }: Reply, requestId = newRequestId()): void {
  const text = body === undefined ? undefined : JSON.stringify(body);
  response.writeHead(status, {
    "OpenStack-API-Version": `container-infra 1.${microversionOf(request) ?? microversions.oldest}`,
    "OpenStack-API-Minimum-Version": `container-infra 1.${microversions.oldest}`,
    "OpenStack-API-Maximum-Version": `container-infra 1.${microversions.newest}`,
    "X-Openstack-Request-Id": requestId,
    Vary: "OpenStack-API-Version",
    ...(text !== undefined && { "Content-Type": "application/json" }),
    ...(!request.complete && { Connection: "close" }),
  });
  response.end(text);
}

function failureReply(error: unknown, requestId: string): Reply {
  const code = error instanceof KeelsonError ? error.code : "failed";
  if (code === "unauthorized") {
    const message = "The request needs a Keelson superuser's login: see `keelson magnum-env`.";
    return { status: 401, body: { error: { code: 401, title: "Unauthorized", message } } };
  }
  const status = error instanceof HttpError ? error.status : (statuses[code] ?? 500);
  const text = describeError(error).replaceAll("\n", " ");
  const problem = {
    request_id: requestId,
    code: status < 500 ? "client" : "server",
    status,
    // The client prints only the title, so all of the message is there.
    title: text,
    detail: text,
    links: [],
  };
  return { status, body: { errors: [problem] } };
}

export function sendFailure(exchange: Exchange, error: unknown): void {
  if (!(error instanceof KeelsonError))
    exchange.controller.deps.logger.error({ stack: error instanceof Error ? error.stack : undefined }, "a call failed");
  const requestId = newRequestId();
  sendReply(exchange, failureReply(error, requestId), requestId);
}
