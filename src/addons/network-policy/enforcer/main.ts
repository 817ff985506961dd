/** The service that enforces NetworkPolicy on a node. It is a program of its own, so it goes on with the agent stopped. */
import { setMaxListeners } from "node:events";
import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import type { Access } from "../../../clients/kubernetes/client.ts";
import { systemClock } from "../../../system/clock.ts";
import { accessPath, healthSocket, stateDirectory } from "../places.ts";
import { HttpsApi } from "./api.ts";
import { Enforcer } from "./enforcer.ts";
import { Firewall } from "./firewall.ts";
import { readOccupants, watchOccupants } from "./sandboxes.ts";

const [nodeName = "", podCidr = ""] = process.argv.slice(2);
// It runs until it is killed, and leaves its rules in force.
const { signal } = new AbortController();
// Each request listens to it, and a node may start all its pods at once.
setMaxListeners(0, signal);

const enforcer = new Enforcer({
  nodeName,
  api: new HttpsApi(() => JSON.parse(readFileSync(accessPath, "utf8")) as Access),
  clock: systemClock,
  firewall: new Firewall(stateDirectory, podCidr),
  occupants: readOccupants,
  log: console.log,
});

mkdirSync(stateDirectory, { recursive: true, mode: 0o700 });
rmSync(healthSocket, { force: true });
createServer((request, response) => {
  const trouble = request.url === "/livez" ? undefined : enforcer.trouble;
  response.writeHead(trouble ? 503 : 200).end(JSON.stringify(trouble ?? {}));
}).listen(healthSocket);

watchOccupants(() => enforcer.notice(), signal);
void enforcer.run(signal);
