import { formatDuration } from "../basics/duration.ts";
import { KeelsonError } from "../basics/errors.ts";
import { unpackReply } from "../model/status/packing.ts";
import type { ClusterStatus, UnitSummary } from "../model/status/status.ts";
import { explain } from "../model/status/why.ts";
import { providerTraits } from "../providers/traits.ts";
import { homeAt, readLogin } from "../system/home.ts";
import { connect, isShared, type Link } from "./connect.ts";
import { note, printable } from "./output/output.ts";
import { Progress } from "./output/progress.ts";
import { renderCauses } from "./output/render.ts";

export interface WaitOptions {
  readonly wait: boolean;
  readonly timeout: number;
}

export interface Goal {
  /** A failure reads "<cluster> was not <words>". */
  readonly words: string;
  /** Status is null once the cluster has gone. */
  isReached(status: ClusterStatus | null): boolean;
  /** The wait goes on even while the cluster as a whole has failed. */
  readonly despiteFaults?: boolean;
  /** What to tell the user if this status, should it last, means that only they can help. */
  stuck?(status: ClusterStatus): { readonly after: number; readonly hint: string } | undefined;
}

const needsHands = ({ machines }: ClusterStatus): boolean =>
  machines.some(({ state, autoRepair }) => ["stopped", "missing", "unreachable"].includes(state) && !autoRepair);

export const ready: Goal = {
  words: "ready",
  isReached: (status) => status?.platformReady === true,
  // With machines off and nothing else moving for this long, the cluster will not get there by itself.
  stuck(status) {
    if (status.state === "stopped") return { after: 0, hint: "" };
    const cannotBoot = status.pause && status.machines.some(({ state }) => state === "failed");
    if (cannotBoot) return { after: 1500, hint: "" };
    return needsHands(status) ? { after: 45_000, hint: "" } : undefined;
  },
};

/** The units of the user's applications that a command is about: some applications or units by name, or all. */
export function unitsAbout({ applications }: ClusterStatus, about: true | readonly string[]): UnitSummary[] {
  const isNamed = (name: string): boolean => about === true || about.includes(name);
  return applications.flatMap(({ name, guest: isUsers, units }) =>
    units.filter((unit) => isUsers && (isNamed(name) || isNamed(unit.name))),
  );
}

/** The goal is that the cluster is ready and the units in question have reported a status, whatever it is. */
export function settled(about: true | readonly string[]): Goal {
  const isDone = ({ busy, life, status }: UnitSummary): boolean => !busy && (life === "alive" || status === "error");
  return {
    ...ready,
    isReached: (status) =>
      !!status &&
      ready.isReached(status) &&
      unitsAbout(status, about).every(isDone) &&
      !status.applications.some(({ name, life }) => life === "dead" && (about === true || about.includes(name))),
  };
}

export const removed: Goal = {
  words: "removed",
  isReached: (status) => status === null,
  despiteFaults: true,
  stuck({ name, fault, provider }) {
    const { canLeaveUnreachable } = providerTraits(provider);
    const force = canLeaveUnreachable
      ? ` To leave what cannot be reached as it is, run \`keelson down ${name} --force\`.`
      : "";
    return fault ? { after: 10_000, hint: `Keelson keeps trying.${force}` } : undefined;
  },
};

/** Yields every status in turn. If the controller crashes it is started again; if it is stopped on purpose, that ends it. */
export async function* follow(
  first: Link,
  cluster: string,
  onRestart: () => void,
  onReconnected?: (link: Link) => void,
): AsyncGenerator<ClusterStatus | null> {
  let { client } = first;
  try {
    for (let after = ""; ; ) {
      try {
        const { stamp, status } = await client
          .call("Clusters.Status", { cluster, after, packed: true })
          .then(unpackReply);
        after = stamp;
        yield status;
        if (!status) return;
      } catch (error) {
        if (!client.closed.aborted) throw error;
        if (readLogin(homeAt())?.pid === 0 && !isShared())
          throw new KeelsonError(
            "unavailable",
            "the controller was stopped",
            "The work goes on when it is next started.",
          );
        onRestart();
        const link = await connect();
        client = link.client;
        onReconnected?.(link);
      }
    }
  } finally {
    if (client !== first.client) client.close();
  }
}

export function failure(
  code: "failed" | "timeout",
  headline: string,
  status: ClusterStatus | null | undefined,
): KeelsonError {
  const causes = status ? renderCauses(explain(status), (_, text) => text, Date.now()) : "";
  const hint = status ? `Keelson keeps at it in the background. See \`keelson status ${status.name} --watch\`.` : "";
  return new KeelsonError(code, causes ? `${headline}:\n${causes}` : headline, code === "timeout" ? hint : "");
}

/** Returns a function that follows the warnings over a link, from where the link before it left off. */
function warningRelay(cluster: string, since: number, progress: Progress): (link: Link) => void {
  let after: number | undefined;
  async function relay({ client }: Link): Promise<void> {
    for (;;) {
      const { events } = await client.call("Clusters.Events", { cluster, after, wait: after !== undefined });
      for (const { at, level, subject, message } of events)
        if (level === "warning" && at >= since) progress.line(printable(`! ${subject}: ${message}`));
      after = events.at(-1)?.id ?? after ?? 0;
    }
  }
  return (link) => void relay(link).catch(() => undefined);
}

/** Waits with progress on show, and returns the last status. What cannot heal fails at once. */
export async function waitFor(link: Link, cluster: string, goal: Goal, timeout: number): Promise<ClusterStatus | null> {
  const startedAt = performance.timeOrigin;
  const progress = new Progress(startedAt);
  const onInterrupt = (): never => {
    progress.stop();
    note(`Stopped waiting. The work goes on in the background: keelson status ${cluster} --watch`);
    process.exit(130);
  };
  process.once("SIGINT", onInterrupt);
  const relayWarnings = warningRelay(cluster, startedAt, progress);
  relayWarnings(link);

  let latest: ClusterStatus | null | undefined;
  const timers: { deadline?: NodeJS.Timeout; stuck?: NodeJS.Timeout } = {};
  try {
    return await new Promise<ClusterStatus | null>((resolve, reject) => {
      const late = (): void =>
        reject(failure("timeout", `${cluster} was not ${goal.words} within ${formatDuration(timeout)}`, latest));
      timers.deadline = setTimeout(late, Math.min(timeout, 2 ** 31 - 1));
      const watch = async (): Promise<ClusterStatus | null> => {
        const onRestart = (): void =>
          progress.line(
            isShared()
              ? "! lost the controller; waiting for one to answer"
              : "! the controller ended unexpectedly, so it is being started again",
          );
        for await (const status of follow(link, cluster, onRestart, relayWarnings)) {
          latest = status;
          clearTimeout(timers.stuck);
          if (status) progress.show(status);
          if (goal.isReached(status)) return status;
          if (!status) continue;
          if (status.state === "failed" && !goal.despiteFaults)
            throw failure("failed", `${cluster} has failed`, status);
          const stuck = goal.stuck?.(status);
          if (!stuck) continue;
          const { message } = failure("failed", `${cluster} cannot be ${goal.words} as it is`, status);
          timers.stuck = setTimeout(() => reject(new KeelsonError("failed", message, stuck.hint)), stuck.after);
        }
        throw new KeelsonError("failed", `${cluster} was removed meanwhile`);
      };
      watch().then(resolve, reject);
    });
  } finally {
    clearTimeout(timers.deadline);
    clearTimeout(timers.stuck);
    process.off("SIGINT", onInterrupt);
    progress.stop();
  }
}
