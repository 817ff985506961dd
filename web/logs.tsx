import { type ReactNode, useId, useMemo } from "react";
import type { ClusterStatus } from "../src/model/status.ts";
import { clockOf } from "./events.tsx";
import { logsOf } from "./feeds.ts";
import { useFeed } from "./link.ts";

function Journal({ cluster, target }: { cluster: string; target: string }): ReactNode {
  const { value, error } = useFeed(useMemo(() => logsOf(cluster, target), [cluster, target]));
  const problems = [error ?? [], value?.unreachable ?? []].flat().join("; ");
  return (
    <>
      {problems && (
        <p className="refusal" role="alert">
          {problems}
        </p>
      )}
      <div className="journal" role="log" aria-live="off">
        <pre>
          {value
            ? value.lines.map(({ at, service, message }) => `${clockOf(at)} ${service}  ${message}\n`).join("") ||
              "Nothing yet."
            : "Reading…"}
        </pre>
      </div>
    </>
  );
}

/** One machine or unit at a time, since each is a command run on a machine. */
export function Logs({ status, target }: { status: ClusterStatus; target: string }): ReactNode {
  const list = useId();
  const names = [...status.machines, ...status.applications.flatMap(({ units }) => units)].map(({ name }) => name);
  const chosen = target || names[0];
  const choose = (name: string): unknown => names.includes(name) && location.replace(`#/${status.name}/logs/${name}`);
  return (
    <section className="panel" aria-label="Logs">
      <h2>
        {chosen}
        <input
          type="search"
          list={list}
          aria-label="Machine or unit"
          placeholder="Machine or unit"
          onChange={(event) => choose(event.target.value)}
        />
      </h2>
      <datalist id={list}>
        {names.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      {chosen && <Journal key={chosen} cluster={status.name} target={chosen} />}
    </section>
  );
}
