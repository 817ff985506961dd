import { allDone, Limit } from "../system/concurrency.ts";
import type { Progress } from "./download.ts";

export type Task = (progress: Progress) => Promise<unknown>;

/** More downloads than this at once only share the same line. */
const mostAtOnce = 4;

/**
 * Runs tasks at the same time, and reports what all of them are doing in one line. The first failure stops the others,
 * and it is the one that is thrown. No task is still running then.
 */
export async function sideBySide(progress: Progress, tasks: readonly Task[]): Promise<void> {
  const activities = tasks.map(() => "");
  const failed = new AbortController();
  const signal = AbortSignal.any([progress.signal, failed.signal]);
  const limit = new Limit(mostAtOnce);
  const track = async (task: Task, index: number): Promise<void> => {
    const report = (activity: string): void => {
      activities[index] = activity;
      progress.report(activities.filter(Boolean).join("; "));
    };
    try {
      signal.throwIfAborted();
      await task({ signal, report });
    } catch (error) {
      failed.abort(error);
    } finally {
      report("");
    }
  };
  await allDone(tasks.map((task, index) => limit.run(() => track(task, index))));
  failed.signal.throwIfAborted();
}
