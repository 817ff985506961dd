import type { Endpoint } from "../../spec/sharing/ports.ts";

/** The places to which one port may lead. The one that last answered is tried first. */
export class Targets {
  private preferred?: Endpoint;

  /** `list` is asked for each connection, so a new machine needs no restart. */
  constructor(private readonly list: () => readonly Endpoint[]) {}

  inOrder(): Endpoint[] {
    const rank = ({ address, port }: Endpoint): number =>
      address === this.preferred?.address && port === this.preferred.port ? 0 : 1;
    return this.list().toSorted((a, b) => rank(a) - rank(b));
  }

  prefer(target: Endpoint): void {
    this.preferred = target;
  }
}
