import { type ReactNode, useEffect, useMemo } from "react";
import { type ClusterStatus, warningsIn } from "../src/model/status/status.ts";
import { explain } from "../src/model/status/why.ts";
import { Causes, Warnings } from "./causes.tsx";
import { Checklist } from "./clusters.tsx";
import { Events } from "./events.tsx";
import { statusOf } from "./feeds.ts";
import { Graph } from "./graph.tsx";
import { Groups } from "./groups.tsx";
import { Installations } from "./installations.tsx";
import { useFeed, useLink } from "./link.ts";
import { Logs } from "./logs.tsx";
import { Pending, Stopped } from "./notices.tsx";
import { Timeline } from "./timeline.tsx";
import { Badge } from "./tone.tsx";
import { Units } from "./units.tsx";

const tabs = { "": "Overview", timeline: "Timeline", events: "Events", logs: "Logs" } as const;

interface Place {
  readonly tab: string;
  readonly subject: string;
}

export function Cluster({ name, tab, subject }: Place & { name: string }): ReactNode {
  const { value: sighting, error } = useFeed(useMemo(() => statusOf(name), [name]));
  const isLive = useLink().state === "live";
  const condition = typeof sighting === "object" ? `: ${isLive ? sighting.state : "stale"}` : "";
  useEffect(() => {
    document.title = `${name}${condition} · Keelson`;
    return () => {
      document.title = "Keelson";
    };
  }, [name, condition]);
  if (!sighting || error) return <Pending error={error} />;
  // Another cluster of the same name has events and journals of its own.
  if (typeof sighting === "object") return <Views key={sighting.uuid} status={sighting} tab={tab} subject={subject} />;
  return (
    <p className="empty" role="alert">
      {sighting === "removed" ? `${name} has been removed.` : `There is no cluster named ${name} that you can see.`} If
      one is made, it will be shown here.
    </p>
  );
}

function Views({ status, tab, subject }: Place & { status: ClusterStatus }): ReactNode {
  const { name } = status;
  const current = Object.hasOwn(tabs, tab) ? tab : "";
  const causes = explain(status);
  const isStopped = status.state === "stopped";
  const application = status.applications.find((each) => each.name === subject);
  return (
    <>
      <div className="heading">
        <h1>
          {name}{" "}
          <span role="status" aria-label="State">
            <Badge state={status.state} isMeant={isStopped} />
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
      {current === "" && isStopped && <Stopped name={name} />}
      {current === "" && !isStopped && (
        <>
          {causes.length > 0 && <Causes causes={causes} />}
          <Warnings warnings={warningsIn(status)} />
          {status.installations && <Installations installations={status.installations} />}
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
