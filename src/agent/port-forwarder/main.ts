/** The program that serves a local cluster's published ports, in a container of its own on the controller's machine. */
import { readFileSync } from "node:fs";
import { errnoOf } from "../../basics/errors.ts";
import { describeListener, type PortRoute } from "../../spec/sharing/ports.ts";
import { Targets } from "./targets.ts";
import { forwardTcp } from "./tcp.ts";
import { forwardUdp } from "./udp.ts";

const nobody = 65_534;

/** Its container starts it again after a crash. A port that cannot be had is no crash, and is left to the provider. */
export async function forwardPorts(routesPath: string): Promise<void> {
  const read = (): PortRoute[] => JSON.parse(readFileSync(routesPath, "utf8"));
  for (const route of read()) {
    const name = describeListener(route);
    const targets = new Targets(() => read().find((each) => describeListener(each) === name)?.targets ?? []);
    try {
      await (route.protocol === "udp" ? forwardUdp : forwardTcp)(route, targets);
    } catch (error) {
      console.log(`cannot bind ${name} ${errnoOf(error)}`);
      process.exit(0);
    }
  }
  process.setgid?.(nobody);
  process.setuid?.(nobody);
  console.log("listening");
}
