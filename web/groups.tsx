import { type ReactNode, useState } from "react";
import type { ClusterStatus, MachineSummary } from "../src/model/status/status.ts";
import { providerTraits } from "../src/providers/traits.ts";
import { useLink } from "./link.ts";
import { Listing } from "./listing.tsx";
import { Message } from "./notices.tsx";
import { Scale } from "./scale.tsx";
import { Badge, toneOf, worstOf } from "./tone.tsx";

const page = 6;
/** A larger group's tiles each stand for several machines, and show the worst of their states. */
const mostTiles = 500;

function Mosaic({ machines }: { machines: readonly MachineSummary[] }): ReactNode {
  const size = Math.ceil(machines.length / mostTiles);
  const tiles = Array.from({ length: Math.ceil(machines.length / size) }, (_, index) =>
    machines.slice(index * size, (index + 1) * size),
  );
  return (
    <div className="mosaic" aria-hidden>
      {tiles.map((tile) => (
        <i
          key={tile[0]?.name}
          className={worstOf(tile.map(({ state }) => toneOf(state)))}
          title={tile.map(({ name, state }) => `${name}: ${state}`).join("\n")}
        />
      ))}
    </div>
  );
}

function Group({ status, name }: { status: ClusterStatus; name: string }): ReactNode {
  const { user } = useLink();
  const [isScaling, setScaling] = useState(false);
  const group = status.nodeGroups.find((each) => each.name === name);
  const machines = status.machines.filter(({ nodeGroup }) => nodeGroup === name);
  const running = machines.filter(({ state }) => state === "running");
  const mayScale =
    group &&
    !providerTraits(status.provider).listsMachines &&
    (user?.superuser || ["write", "admin"].includes(user?.access[status.name] ?? ""));
  return (
    <section className="panel" aria-label={`Group ${name}`}>
      <h2>
        {name}{" "}
        <span className="quiet">
          {group?.role ?? "leaving"} · {running.length} of {machines.length} running
        </span>
        {mayScale && (
          <button type="button" aria-label={`Scale ${name}`} onClick={() => setScaling(true)}>
            Scale
          </button>
        )}
      </h2>
      {isScaling && group && <Scale cluster={status.name} group={group} onClose={() => setScaling(false)} />}
      {machines.length > page && <Mosaic machines={machines} />}
      <Listing
        noun="machines"
        headings={["Machine", "State", "Address"]}
        page={page}
        items={[...machines.filter(({ state }) => state !== "running"), ...running]}
        textOf={({ name, state, address, host }) => [name, state, address, host].join(" ")}
        row={({ name, state, address, host, message }) => (
          <tr key={name}>
            <td>
              <a href={`#/${status.name}/logs/${name}`}>{name}</a>
            </td>
            <td className="prose">
              <Badge state={state} /> <Message text={message} />
            </td>
            <td className="quiet">
              {host && host !== address ? [host, address].filter(Boolean).join(" at ") : address}
            </td>
          </tr>
        )}
      />
    </section>
  );
}

export function Groups({ status }: { status: ClusterStatus }): ReactNode {
  const names = new Set([
    ...status.nodeGroups.map(({ name }) => name),
    ...status.machines.map(({ nodeGroup }) => nodeGroup),
  ]);
  return (
    <div className="groups">
      {[...names].map((name) => (
        <Group key={name} status={status} name={name} />
      ))}
    </div>
  );
}
