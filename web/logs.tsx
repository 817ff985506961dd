import { type FormEvent, type ReactNode, useId, useMemo, useState } from "react";
import type { ClusterStatus } from "../src/model/status/status.ts";
import type { LogLine } from "../src/rpc/cluster-methods.ts";
import { logsOf } from "./feeds.ts";
import { useFeed } from "./link.ts";
import { momentOf } from "./moments.ts";
import { Pending, Refusal } from "./notices.tsx";

function textOf(lines: readonly LogLine[]): string {
  const hasManySources = lines.some(({ machine }) => machine !== lines[0]?.machine);
  const sourceOf = ({ machine, service }: LogLine): string => (hasManySources ? `${machine} ${service}` : service);
  return lines.map((line) => `${momentOf(line.at)} ${sourceOf(line)}  ${line.message}\n`).join("");
}

function Journal({ cluster, target }: { cluster: string; target: string }): ReactNode {
  const { value, error } = useFeed(useMemo(() => logsOf(cluster, target), [cluster, target]));
  const text = useMemo(() => textOf(value?.lines ?? []), [value]);
  if (!value) return <Pending error={error} />;
  const problems = error ?? value.unreachable.join(" ");
  return (
    <>
      <Refusal text={problems} />
      {(text || !problems) && (
        <div className="journal" role="log" aria-live="off">
          <pre>{text || "Nothing yet."}</pre>
        </div>
      )}
    </>
  );
}

/** Shows one machine, application or unit at a time, since each look is a command run on machines. */
export function Logs({ status, target }: { status: ClusterStatus; target: string }): ReactNode {
  const list = useId();
  const [typed, setTyped] = useState("");
  const { machines, applications } = status;
  const names = [...machines, ...applications, ...applications.flatMap(({ units }) => units)].map(({ name }) => name);
  const chosen = target || names[0];
  const choose = (name: string): void => location.replace(`#/${status.name}/logs/${encodeURI(name)}`);

  /** A name that is not in the list is asked for all the same, as the controller's answer suggests what was meant. */
  function submit(event: FormEvent): void {
    event.preventDefault();
    choose(typed.trim());
  }

  return (
    <section className="panel" aria-label="Logs">
      <form className="titled" onSubmit={submit}>
        <h2>{chosen}</h2>
        <input
          type="search"
          list={list}
          aria-label="Machine, application or unit"
          placeholder="Machine, application or unit"
          size={26}
          value={typed}
          onChange={({ target: { value } }) => {
            setTyped(value);
            if (names.includes(value)) choose(value);
          }}
        />
      </form>
      <datalist id={list}>
        {[...new Set(names)].map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      {chosen ? (
        <Journal key={chosen} cluster={status.name} target={chosen} />
      ) : (
        <p className="empty">It has no machine or application.</p>
      )}
    </section>
  );
}
