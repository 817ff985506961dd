import { type ReactNode, useMemo } from "react";
import { eventsOf } from "./feeds.ts";
import { useFeed } from "./link.ts";
import { Listing } from "./listing.tsx";
import { momentOf } from "./moments.ts";
import { Pending, Refusal } from "./notices.tsx";

export function Events({ cluster }: { cluster: string }): ReactNode {
  const { value: events, error } = useFeed(useMemo(() => eventsOf(cluster), [cluster]));
  if (!events) return <Pending error={error} />;
  return (
    <section className="panel events" aria-label="Events">
      <Refusal text={error} />
      <Listing
        noun="events"
        headings={["Time", "About", "What", "By"]}
        items={events.toReversed()}
        page={50}
        textOf={({ level, actor, subject, message }) => `${level} ${actor} ${subject} ${message}`}
        row={({ id, at, level, actor, subject, message }) => (
          <tr key={id} className={{ info: "", warning: "busy", error: "bad" }[level]}>
            <td className="quiet" title={new Date(at).toISOString()}>
              {momentOf(at)}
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
