export type ErrorCode =
  | "invalid"
  | "not-found"
  | "refused"
  | "needs-confirmation"
  | "unauthorized"
  | "not-implemented"
  | "stopped"
  | "unavailable"
  | "timeout"
  | "locked"
  | "store-lost"
  | "failed";

/** A failure that is meant for the user: what went wrong and, in `hint`, what to do. */
export class KeelsonError extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly hint: string = "",
  ) {
    super(message);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The message with its remedy, for places that hold one line of text. */
export function describeError(error: unknown): string {
  return error instanceof KeelsonError && error.hint ? `${error.message}. ${error.hint}` : messageOf(error);
}

/** SQLite's name for what went wrong, such as `SQLITE_BUSY`. It is empty for an error that is not SQLite's. */
export function sqliteCodeOf(error: unknown): string {
  return error instanceof Error && "sqliteCodeName" in error ? String(error.sqliteCodeName) : "";
}

/** The code of a system error, such as `ENOENT`. */
export function errnoOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}
