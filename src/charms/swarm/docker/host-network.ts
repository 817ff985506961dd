/** Keeps what dockerd set up on the machine when it started. */

import type { Docker } from "../../../clients/docker/client.ts";
import type { DockerRequirer } from "../../../interfaces/docker.ts";
import { blocked, type Context, NotReady, plural, waiting } from "../../../sdk/index.ts";
import { extraArgs } from "../../machine/options.ts";
import { bridgesOf, keepBridges } from "./bridges.ts";
import { keepFirewall } from "./firewall.ts";
import { listContainers, standaloneAmong } from "./holdings.ts";

type DockerContext = Pick<Context, "host" | "log" | "memory"> & {
  readonly endpoints: { readonly node: DockerRequirer };
};

export const pidPath = "/var/run/docker.pid";
/** A network that is being deleted loses its bridge a moment before Docker stops listing it. */
const settling = 3000;

/** Throws `NotReady` until the node has been drained for a restart. */
export function awaitDrain({ endpoints, host }: DockerContext): void {
  if (!endpoints.node.drain("restart docker"))
    throw new NotReady(waiting(`${host.nodeName} to be drained`, { on: endpoints.node }));
}

/**
 * Restarts dockerd for what only it can make again. That is tried once, and never at the cost of a standalone
 * container.
 */
async function restartToRegain(context: DockerContext, api: Docker, lost: string): Promise<never> {
  const { endpoints, host, log, memory } = context;
  const since = Number(memory.get("lost since") ?? host.now());
  memory.set("lost since", since);
  if (host.now() - since < settling) throw new NotReady(waiting(`${lost} to come back`, { retryIn: 1000 }));

  const standalone = standaloneAmong(await listContainers(api));
  if (standalone.length > 0 || memory.has("restarted")) {
    endpoints.node.drain(undefined);
    const cost =
      standalone.length > 0
        ? ` That stops ${plural(standalone.length, "container")} that no service would start again.`
        : "";
    const hint = `Run \`systemctl restart docker\` on ${host.nodeName}.${cost}`;
    throw new NotReady(blocked(`${host.nodeName} has lost ${lost}`, { hint, detail: standalone, retryIn: 3000 }));
  }
  host.permit("restart docker");
  awaitDrain(context);
  memory.set("restarted", true);
  await host.restart("docker");
  log.event(`restarted docker, to put back ${lost}`);
  throw new NotReady(waiting(`${lost} to come back`, { retryIn: 0 }));
}

export async function keepHostNetwork(context: DockerContext, api: Docker): Promise<void> {
  const { endpoints, host, memory } = context;
  const flags = extraArgs(endpoints.node.extraArgs);
  const bridges = await bridgesOf(api, memory);
  if (!bridges) return;
  // Docker keeps a swarm's tasks apart on this bridge, by rules that see only what the kernel passes to iptables.
  const hasGateway = bridges.some(({ link }) => link === "docker_gwbridge");
  await host.need({
    sysctls: {
      ...(!flags.includes("--ip-forward=false") && { "net/ipv4/ip_forward": "1" }),
      ...(hasGateway && { "net/bridge/bridge-nf-call-iptables": "1" }),
    },
  });
  const daemon = [host.read(pidPath) ?? "", ...flags].join(" ");
  const [gone, hasRules] = await Promise.all([
    keepBridges(context, bridges),
    flags.includes("--iptables=false") || keepFirewall(context, daemon, bridges),
  ]);
  const lost = [...gone.map((link) => `the bridge ${link}`), ...(hasRules ? [] : ["Docker's firewall rules"])];
  if (lost.length > 0) await restartToRegain(context, api, lost.join(" and "));
  memory.delete("lost since");
  memory.delete("restarted");
}
