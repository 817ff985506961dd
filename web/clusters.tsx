import type { ReactNode } from "react";
import type { ChecklistItem } from "../src/model/status/status.ts";
import { overview } from "./feeds.ts";
import { useFeed, useLink } from "./link.ts";
import { Pending } from "./notices.tsx";
import { Badge, signs } from "./tone.tsx";

const meanings = { good: "done", busy: "not done", unknown: "not known" } as const;

export function Checklist({ items }: { items: readonly ChecklistItem[] }): ReactNode {
  const isLive = useLink().state === "live";
  return (
    <ul className="checklist">
      {items.map(({ label, done }) => {
        const tone = !isLive ? "unknown" : done ? "good" : "busy";
        return (
          <li key={label} className={tone}>
            <span role="img" aria-label={meanings[tone]}>
              {signs[tone]}
            </span>{" "}
            {label}
          </li>
        );
      })}
    </ul>
  );
}

function Meter({ label, part, all }: { label: string; part: number; all: number }): ReactNode {
  return (
    <label className="meter">
      <span>
        <strong>{part}</strong> of {all} {label}
      </span>
      <progress value={part} max={all || 1} className={part === all ? "good" : "busy"} />
    </label>
  );
}

export function Clusters(): ReactNode {
  const { value: clusters, error } = useFeed(overview);
  if (!clusters || error) return <Pending error={error} />;
  return (
    <>
      <h1>Clusters</h1>
      {clusters.length === 0 && (
        <p className="empty">
          There are none that you can see. <code>keelson init</code> and <code>keelson up cluster.yaml</code> make one.
        </p>
      )}
      <ul className="cards">
        {clusters.map(({ name, state, engine, version, provider, machines, units, checklist }) => (
          <li key={name} className="panel">
            <h2>
              <a href={`#/${name}`}>{name}</a> <Badge state={state} isMeant={state === "stopped"} />
            </h2>
            <p className="quiet">
              {engine} {version} on {provider}
            </p>
            {machines.all > 0 && <Meter label="machines running" part={machines.running} all={machines.all} />}
            <Meter label="units active" part={units.active} all={units.all} />
            <Checklist items={checklist} />
          </li>
        ))}
      </ul>
    </>
  );
}
