import type { HttpRequest } from "../sdk/host.ts";
import type { System } from "./system.ts";

const reopenDelay = 1000;

/** One unit's streaming requests. Each lives for as long as its charm keeps asking for it. */
export class Watches {
  private readonly open = new Map<string, () => void>();
  private readonly asked = new Set<string>();

  constructor(
    private readonly system: Pick<System, "clock" | "stream">,
    private readonly wake: () => void,
  ) {}

  ask(request: HttpRequest): void {
    const key = JSON.stringify(request);
    this.asked.add(key);
    if (this.open.has(key)) return;
    const onEnd = (): void => {
      const forget = (): void => {
        this.open.delete(key);
        this.wake();
      };
      this.open.set(key, this.system.clock.after(reopenDelay, forget));
    };
    this.open.set(key, this.system.stream(request, this.wake, onEnd));
  }

  /** Closes the requests that the charm has not asked for since the last sweep. */
  sweep(): void {
    for (const [key, close] of this.open) {
      if (this.asked.has(key)) continue;
      close();
      this.open.delete(key);
    }
    this.asked.clear();
  }

  close(): void {
    this.asked.clear();
    this.sweep();
  }
}
