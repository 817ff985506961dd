/** What a local cluster has of this machine: its ports and its processes. */
import { createServer } from "node:net";
import { expect, onTestFinished } from "vitest";
import { eventually, start } from "./site.ts";

export async function page(port) {
  const options = { headers: { connection: "close" }, signal: AbortSignal.timeout(5000) };
  return (await (await fetch(`http://127.0.0.1:${port}`, options)).text()).trim();
}

export const serves = (port, text) => eventually(async () => expect(await page(port)).toBe(text), 40_000);

/** It fails if the port is taken. */
export function listenOn(port) {
  const server = createServer();
  onTestFinished(() => void server.close());
  return new Promise((resolve, reject) => server.on("error", reject).listen(port, "127.0.0.1", () => resolve(server)));
}

/** Prints one field, or a sum of some, from the `stat` of each of the cluster's processes. */
async function statsOf(uuid, fields) {
  const processes = `grep -ls keelson-${uuid.slice(0, 8)} /proc/[0-9]*/cgroup | sed s/cgroup$/stat/`;
  return (await start(["sh", "-c", `${processes} | xargs -r awk '{ print ${fields} }'`]).ended).stdout;
}

/** Those that have just ended are left out. */
export const ticksOf = async (uuid) => (await statsOf(uuid, "$3, $14 + $15")).match(/(?<=^[^Z] )\d+$/gm).join();

/** A process that has ended is listed until its parent has noticed. */
export const expectNothingRuns = (uuid) =>
  eventually(async () => expect(await statsOf(uuid, "$2, $3")).toBe(""), 20_000);
