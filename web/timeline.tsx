import { type ReactNode, useMemo } from "react";
import { eventsOf } from "./feeds.ts";
import { lastChange } from "./lanes.ts";
import { useFeed } from "./link.ts";
import { momentOf } from "./moments.ts";
import { Pending } from "./notices.tsx";
import { signs } from "./tone.tsx";

const seconds = (milliseconds: number): string => `${(milliseconds / 1000).toFixed(1)} s`;
const kindOf = (message: string): string => /^(waiting|blocked|error|active)\b/.exec(message)?.[1] ?? "working";

export function Timeline({ cluster }: { cluster: string }): ReactNode {
  const { value: events, error } = useFeed(useMemo(() => eventsOf(cluster), [cluster]));
  const change = useMemo(() => events && lastChange(events), [events]);
  if (!events) return <Pending error={error} />;
  if (!change) return <p className="empty">Nothing has happened yet.</p>;
  const { start, end, actor, plan, lanes } = change;
  const share = (milliseconds: number): string => `${(100 * milliseconds) / Math.max(1, end - start)}%`;
  return (
    <section className="panel" aria-label="Timeline">
      <h2>
        The last change{" "}
        <span className="quiet">
          {seconds(end - start)} from {momentOf(start)}
          {actor && `, by ${actor}`}
        </span>
      </h2>
      <p className="quiet">
        {plan.slice(0, 3).join(" · ")}
        {plan.length > 3 && ` · and ${plan.length - 3} more`}
      </p>
      {lanes.length === 0 && <p className="empty">No unit had to change its status for it.</p>}
      {lanes.map(({ name, spans, end: finish, isDone }) => (
        <details key={name} className="lane">
          <summary>
            <strong>{name}</strong>
            <span className="track">
              {spans.map(({ id, from, to, message }) => (
                <i
                  key={id}
                  className={kindOf(message)}
                  title={message}
                  style={{ left: share(from - start), width: share(to - from) }}
                />
              ))}
            </span>
            <span className={`toned ${isDone ? "good" : "busy"}`}>
              {signs[isDone ? "good" : "busy"]} {seconds(finish - start)}
            </span>
          </summary>
          <ol>
            {spans.map(({ id, from, to, message }) => (
              <li key={id}>
                <span className="quiet">{seconds(to - from)}</span> {message}
              </li>
            ))}
          </ol>
        </details>
      ))}
      <p className="legend quiet">
        <i className="working" /> at work <i className="waiting" /> waiting <i className="error" /> failing. Each row is
        its application's slowest unit; open one for its steps.
      </p>
    </section>
  );
}
