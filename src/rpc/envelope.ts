/** Juju's RPC envelope: one JSON object in each WebSocket message. */
import { type ErrorCode, KeelsonError } from "../basics/errors.ts";

export const maxRequestBytes = 4 * 1024 * 1024;
/** The name under which clients verify the controller, whatever address they dial. */
export const serverName = "keelson-controller";
export const heartbeatInterval = 5000;
/** In a cluster of more machines than this, an agent with no lease to keep pings half as often. */
export const manyMachines = 200;

/** An agent that is away this long is lost: its leases move, and its machine counts as unavailable. */
export const lostAfter = 20_000;

export interface Request {
  readonly "request-id": number;
  readonly type: string;
  readonly version: number;
  readonly request: string;
  readonly params?: unknown;
}

export interface Failure {
  readonly error: string;
  readonly "error-code"?: string;
  readonly "error-info"?: { readonly code?: ErrorCode; readonly hint?: string };
}

export type Reply = { readonly "request-id": number; readonly response: unknown } & Partial<Failure>;

const jujuCodes: Readonly<Record<ErrorCode, string | undefined>> = {
  invalid: "not valid",
  "not-found": "not found",
  refused: "forbidden",
  "needs-confirmation": "forbidden",
  unauthorized: "unauthorized access",
  "not-implemented": "not implemented",
  stopped: "stopped",
  unavailable: "try again",
  timeout: "try again",
  locked: "try again",
  "store-lost": undefined,
  failed: undefined,
};

export function toFailure({ code, message, hint }: KeelsonError): Failure {
  return { error: message, "error-code": jujuCodes[code], "error-info": { code, hint } };
}

/** A failure, in the shape that it has as an item of a bulk call. */
export function toItemError({ code, message }: KeelsonError): { message: string; code: string } {
  return { message, code: jujuCodes[code] ?? "" };
}

export function fromFailure(failure: Partial<Failure>): KeelsonError {
  return new KeelsonError(failure["error-info"]?.code ?? "failed", failure.error ?? "", failure["error-info"]?.hint);
}

/** Juju's facades keep Juju's numbers. All others are at 1. */
const versions = new Map(
  Object.entries({
    Admin: [3],
    Client: [8],
    AllWatcher: [3],
    Application: [19, 20],
    Action: [7],
    Charms: [6],
    Resources: [3],
    Secrets: [2],
    ModelConfig: [3],
    ModelManager: [9, 10],
    Controller: [11, 12],
  }),
);

export const versionsOf = (facade: string): readonly number[] => versions.get(facade) ?? [1];

/** One end of a connection that carries whole messages in order. */
export interface Transport {
  send(message: string): void;
  close(): void;
  listen(onMessage: (message: string) => void, onClose: () => void): void;
}
