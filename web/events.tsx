import { type ReactNode, useMemo } from "react";
import { eventsOf } from "./feeds.ts";
import { useFeed } from "./link.ts";
import { Listing } from "./listing.tsx";

export const clockOf = (time: number | string): string =>
  new Date(time).toLocaleTimeString(undefined, { hourCycle: "h23" });

export function Events({ cluster }: { cluster: string }): ReactNode {
  const { value: events = [], error } = useFeed(useMemo(() => eventsOf(cluster), [cluster]));
  return (
    <section className="panel" aria-label="Events">
      {error && (
        <p className="refusal" role="alert">
          {error}
        </p>
      )}
      <Listing
        noun="events"
        headings={["Time", "About", "What", "By"]}
        items={events.toReversed()}
        page={50}
        textOf={({ level, actor, subject, message }) => `${level} ${actor} ${subject} ${message}`}
        row={({ id, at, level, actor, subject, message }) => (
          <tr key={id} className={{ info: "", warning: "busy", error: "bad" }[level]}>
            <td className="quiet" title={new Date(at).toISOString()}>
              {clockOf(at)}
            </td>
            <td>{subject}</td>
            <td className="prose toned">
              {level !== "info" && <b>{level}: </b>}
              {message}
            </td>
            <td>{/^user-(.*)/.exec(actor)?.[1]}</td>
          </tr>
        )}
      />
    </section>
  );
}
