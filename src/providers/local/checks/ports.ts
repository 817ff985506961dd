/** Whether this machine can give a cluster the ports that its file publishes. */
import { createSocket } from "node:dgram";
import { createServer } from "node:net";
import { errnoOf } from "../../../basics/errors.ts";
import { contend, describeListener, type Listener } from "../../../spec/sharing/ports.ts";
import { fieldProblem } from "../../preflight.ts";
import type { Finding, Proposal } from "../../provider.ts";
import { publishedPortsOf } from "../../traits.ts";

export function bindFailure(listener: Listener, code: string | undefined): { message: string; hint: string } {
  const { address, port, protocol } = listener;
  if (code === "EADDRNOTAVAIL")
    return { message: `${address} is not an address of this machine`, hint: "Give one that it has, or 0.0.0.0." };
  if (code !== "EADDRINUSE")
    return { message: `cannot listen on ${describeListener(listener)} (${code})`, hint: "Choose another port." };
  return {
    message: `${describeListener(listener)} is in use on this machine`,
    hint: `Choose another port, or end what has this one, and run \`keelson up\` again. \`ss -lnp --${protocol} sport = :${port}\` shows what has it.`,
  };
}

/** Binds the port for a moment, and returns the system's code if that fails. */
function tryBinding({ address, port, protocol }: Listener): Promise<string | undefined> {
  return new Promise((resolve) => {
    const fail = (error: Error): void => resolve(errnoOf(error) ?? "unknown");
    if (protocol === "tcp") {
      const server = createServer((socket) => socket.destroy()).once("error", fail);
      server.listen(port, address, () => server.close(() => resolve(undefined)));
      return;
    }
    const socket = createSocket("udp4");
    socket.once("error", (error) => socket.close(() => fail(error)));
    socket.bind(port, address, () => socket.close(() => resolve(undefined)));
  });
}

export async function checkPorts({ spec, standing }: Proposal): Promise<Finding[]> {
  const held = standing ? publishedPortsOf(standing.spec) : [];
  const findings: Finding[] = [];
  for (const port of publishedPortsOf(spec)) {
    const code = await tryBinding(port);
    const isOwn = code === "EADDRINUSE" && held.some((other) => contend(other, port));
    // Whoever is not root may still see a plan with a low port.
    if (!code || isOwn || code === "EACCES") continue;
    const { message, hint } = bindFailure(port, code);
    findings.push(fieldProblem("provider.ports", message, hint));
  }
  return findings;
}
