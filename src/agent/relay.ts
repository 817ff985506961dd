import { connect, createServer, type Server } from "node:net";
import { relayPort } from "../model/views/placement.ts";
import type { Logger } from "../system/logger.ts";

/** Passes operators' connections into this machine's tunnel. TLS runs from end to end, so the relay learns nothing. */
export class Relay {
  private server?: Server;

  constructor(
    private readonly controllerUrl: () => string,
    private readonly logger: Logger,
  ) {}

  /** Listens at this address, or stops listening if there is none. */
  keep(address: string | undefined): void {
    if (!address) this.server?.close();
    this.server = address ? (this.server ?? this.listen(address)) : undefined;
  }

  private listen(address: string): Server {
    const server = createServer((near) => {
      const url = this.controllerUrl();
      if (!url) return near.destroy();
      const far = connect(Number(new URL(url).port), new URL(url).hostname);
      for (const [from, to] of [
        [near, far],
        [far, near],
      ] as const)
        from
          .setNoDelay()
          .on("error", () => to.destroy())
          .pipe(to);
    });
    server.maxConnections = 500;
    server.on("error", (error) => {
      this.logger.warn({}, `cannot relay for operators: ${error.message}`);
      if (!server.listening) this.server = undefined;
    });
    return server.listen(relayPort, address);
  }
}
