import { errnoOf } from "../../basics/errors.ts";
import { readIfPresent } from "../files.ts";

/** Where nothing reaps orphans, a process that has ended stays as a zombie. */
export function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0) && !/\) Z /.test(readIfPresent(`/proc/${pid}/stat`) ?? "");
  } catch (error) {
    return errnoOf(error) === "EPERM";
  }
}
