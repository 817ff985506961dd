/** A network namespace that is wired as a pod's is, and a short-lived process that tries the way out of it. */

import { decodeJson } from "../../../interfaces/encoding.ts";
import { type Host, NotReady, waiting } from "../../../sdk/index.ts";
import { callPlugin, type Plugin } from "../networks/cni.ts";

export const probeDirectory = "/run/keelson/probe";
/** It stands where the id of a pod's sandbox would. */
export const probeId = "keelson-probe";
const sandbox = { id: probeId, namespace: `${probeDirectory}/netns` };
/** Holds the plug-in's settings with which the namespace was wired. */
const wiredPath = `${probeDirectory}/wired`;

/** Each but the name is an `address:port`. */
export interface Targets {
  readonly gateway: string;
  readonly service: string;
  /** Left out when there is no server to ask. */
  readonly dns?: string;
  readonly name: string;
}

export interface ProbeFailure {
  readonly hop: "gateway" | "service" | "dns";
  readonly cause: string;
}

/**
 * Prints the first hop that fails, or nothing. Each try is a new connection, so it may reach another of a Service's
 * endpoints. The gateway is tried only to explain a failure, and a refusal from it shows that it was reached.
 */
export const probeScript = `
const { gateway, service, dns, name } = JSON.parse(process.argv[1]);
const connect = (target, timeout) => new Promise((resolve) => {
  const [host, port] = target.split(":");
  const socket = require("node:net").connect({ host, port, timeout });
  const end = (cause) => { socket.destroy(); resolve(cause); };
  socket.on("connect", () => end()).on("timeout", () => end("ETIMEDOUT")).on("error", ({ code }) => end(code));
});
const lookUp = (timeout) => {
  const resolver = new (require("node:dns").promises.Resolver)({ timeout, tries: 1 });
  resolver.setServers([dns]);
  return resolver.resolve4(name).then(() => undefined, ({ code }) => code);
};
async function persist(attempt) {
  for (let tries = 1; ; tries++) {
    const cause = await attempt(250 * tries);
    if (!cause || tries === 5) return cause;
    await new Promise((resolve) => setTimeout(resolve, 50 * tries));
  }
}
async function firstFailure() {
  const cause = await persist((timeout) => connect(service, timeout));
  if (cause) {
    const nearer = await connect(gateway, 1000);
    return nearer && nearer !== "ECONNREFUSED" ? { hop: "gateway", cause: nearer } : { hop: "service", cause };
  }
  const unanswered = dns && (await persist(lookUp));
  if (unanswered) return { hop: "dns", cause: unanswered };
}
firstFailure().then((failure) => failure && console.log(JSON.stringify(failure)));
`;

export const unwire = (host: Host): Promise<void> => host.remove(wiredPath);

/** It takes one of the node's pod addresses, and lasts until the machine stops. */
export async function wire(host: Host, bridge: Plugin): Promise<void> {
  const content = JSON.stringify(bridge);
  if (host.read(wiredPath) === content) return;
  // Its link goes with the old namespace, so the plug-in has only the address to give back.
  await callPlugin(host, "DEL", bridge, { ...sandbox, namespace: "" });
  const renew = 'mkdir -p "$1"; umount --lazy "$2" 2>/dev/null || true; : >"$2"; unshare --net="$2" true';
  await host.run(["sh", "-ec", renew, "sh", probeDirectory, sandbox.namespace]);
  const { code, stdout, stderr } = await callPlugin(host, "ADD", bridge, sandbox);
  if (code !== 0) {
    const said = (decodeJson(stdout) as { msg?: string } | undefined)?.msg ?? stderr;
    throw new NotReady(waiting("the CNI plug-in to wire a pod's network", { detail: [said], retryIn: 3000 }));
  }
  await host.file({ path: wiredPath, content });
}

export async function probe(host: Host, bridge: Plugin, targets: Targets): Promise<ProbeFailure | undefined> {
  await wire(host, bridge);
  const node = await host.artifact("node");
  const command = ["nsenter", `--net=${sandbox.namespace}`, node, "--eval", probeScript, JSON.stringify(targets)];
  const { code, stdout, stderr } = await host.run(command, { mayFail: true, timeout: 60_000 });
  if (code !== 0) return { hop: "gateway", cause: stderr.trim() || "the probe did not end" };
  return stdout ? (JSON.parse(stdout) as ProbeFailure) : undefined;
}
