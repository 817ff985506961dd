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

function failureReply({ controller }: Exchange, error: unknown, requestId: string): Reply {
  const code = error instanceof KeelsonError ? error.code : "failed";
  if (code === "unauthorized") {
    const message = controller.tenants.settings
      ? "The request needs a valid token from Keystone, or a Keelson superuser's login."
      : "The request needs a Keelson superuser's login: see `keelson magnum-env`. To take Keystone's tokens, run `keelson keystone set`.";
    return { status: 401, body: { error: { code: 401, title: "Unauthorized", message } } };
  }
  const status = error instanceof HttpError ? error.status : (statuses[code] ?? 500);
  // An error that is not meant for users may name the controller's files or its database.
  const text =
    error instanceof KeelsonError
      ? describeError(error).replaceAll("\n", " ")
      : `The request failed. The controller's log has the cause, under ${requestId}.`;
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
  const requestId = newRequestId();
  if (!(error instanceof KeelsonError)) {
    const stack = error instanceof Error ? error.stack : String(error);
    exchange.controller.deps.logger.error({ requestId, stack }, "a call failed");
  }
  sendReply(exchange, failureReply(exchange, error, requestId), requestId);
}
