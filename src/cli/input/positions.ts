import { readFileSync, statSync } from "node:fs";
import { KeelsonError } from "../../basics/errors.ts";
import { withPositions } from "../../spec/cluster-file.ts";

/**
 * Only the controller can find some of a file's problems, and it never sees the file. This returns a handler that throws
 * such an error again with the positions. A pipe cannot be read a second time, and so gets none.
 */
export function placedIn(file: string): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof KeelsonError) || error.code !== "invalid") throw error;
    if (!statSync(file, { throwIfNoEntry: false })?.isFile()) throw error;
    throw new KeelsonError(error.code, withPositions(error.message, readFileSync(file), file), error.hint);
  };
}
