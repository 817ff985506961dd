/** The connections and transfers that users have open, so that each can be ended when its terms no longer hold. */
import type { Level } from "../../model/access/access.ts";

/** Who has logged in, and with which token unless it was a password. */
export interface Login {
  readonly name: string;
  readonly token?: string;
}

/** A connection or a transfer that a user has open. */
export interface Session {
  /** Returns the user's level as it is at this moment. With no cluster, that is `superuser` or nothing. */
  levelOn(cluster?: string): Level | undefined;
  leave(): void;
}

interface OpenSession extends Login {
  /**
   * This has the first level that the session was told on each cluster, and under "" on the controller. A change of
   * access to any other cluster does not end it.
   */
  readonly levels: ReadonlyMap<string, Level | undefined>;
  end(): void;
}

export class Sessions {
  private readonly open = new Set<OpenSession>();

  constructor(private readonly levelOf: (name: string, cluster: string) => Level | undefined) {}

  admit({ name, token }: Login, end: () => void): Session {
    const levels = new Map<string, Level | undefined>();
    const session = { name, token, levels, end };
    this.open.add(session);
    return {
      levelOn: (cluster = "") => {
        const level = this.levelOf(name, cluster);
        if (!levels.has(cluster)) levels.set(cluster, level);
        return level;
      },
      leave: () => void this.open.delete(session),
    };
  }

  end(isAffected: (session: OpenSession) => boolean): void {
    for (const session of [...this.open]) if (isAffected(session)) session.end();
  }
}
