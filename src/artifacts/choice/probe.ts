/** Finds out whether upstream's downloads can be reached from here. */
import { pause, systemClock } from "../../system/clock.ts";
import { reasonOf } from "../download.ts";
import { fetchOutside } from "../http.ts";

/** Each try waits longer for its answer, so that a slow link does not pass for a closed one. */
const timeLimits = [2000, 4000];

async function obstacleOf(url: string, timeLimit: number): Promise<string | undefined> {
  try {
    const response = await fetchOutside(url, { method: "HEAD", signal: AbortSignal.timeout(timeLimit) });
    // A filter refuses with one of these. Any other error is the site's own trouble, which a download will report.
    return [401, 403, 407, 451].includes(response.status) ? `the answer was ${response.status}` : undefined;
  } catch (error) {
    return error instanceof Error && error.name === "TimeoutError" ? "no answer came" : reasonOf(error);
  }
}

/** Returns what is in the way, or nothing if the site answers. */
export async function probe(url: string): Promise<string | undefined> {
  let obstacle: string | undefined;
  for (const timeLimit of timeLimits) {
    if (obstacle) await pause(systemClock, 250);
    obstacle = await obstacleOf(url, timeLimit);
    if (!obstacle) return;
  }
  return obstacle;
}
