import { type ReactNode, useEffect, useMemo } from "react";
import { explain } from "../src/model/why.ts";
import { Causes } from "./causes.tsx";
import { Checklist } from "./clusters.tsx";
import { Events } from "./events.tsx";
import { statusOf } from "./feeds.ts";
import { Graph } from "./graph.tsx";
import { Groups } from "./groups.tsx";
import { useFeed } from "./link.ts";
import { Logs } from "./logs.tsx";
import { Timeline } from "./timeline.tsx";
import { Badge } from "./tone.tsx";
import { Units } from "./units.tsx";

const tabs = { "": "Overview", timeline: "Timeline", events: "Events", logs: "Logs" } as const;

export function Cluster({ name, tab, subject }: { name: string; tab: string; subject: string }): ReactNode {
  const { value: status, error } = useFeed(useMemo(() => statusOf(name), [name]));
  useEffect(() => {
    document.title = `${name}${status ? `: ${status.state}` : ""} · Keelson`;
    return () => {
      document.title = "Keelson";
    };
  }, [name, status]);
  if (status === null || error)
    return (
      <p className="empty" role="alert">
        {error ?? `${name} has been removed.`}
      </p>
    );
  if (!status) return;
  const current = Object.hasOwn(tabs, tab) ? tab : "";
  const [causes, application] = [explain(status), status.applications.find((each) => each.name === subject)];
  return (
    <>
      <div className="heading">
        <h1>
          {name}{" "}
          <span role="status" aria-label="State">
            <Badge state={status.state} />
          </span>
        </h1>
        <p className="quiet">
          {status.engine} {status.version} on {status.provider}
        </p>
        <Checklist items={status.checklist} />
      </div>
      <nav className="tabs" aria-label="Views">
        {Object.entries(tabs).map(([id, label]) => (
          <a key={id} href={`#/${name}/${id}`} aria-current={id === current ? "page" : undefined}>
            {label}
          </a>
        ))}
      </nav>
      {current === "" && (
        <>
          {causes.length > 0 && <Causes causes={causes} />}
          <section className="panel" aria-label="Applications">
            <h2>Applications</h2>
            <Graph status={status} selected={application?.name} />
            {application && <Units key={subject} status={status} application={application} />}
          </section>
          <Groups status={status} />
        </>
      )}
      {current === "timeline" && <Timeline cluster={name} />}
      {current === "events" && <Events cluster={name} />}
      {current === "logs" && <Logs status={status} target={subject} />}
    </>
  );
}
