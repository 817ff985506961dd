import type { ReactNode } from "react";
import {
  type ApplicationSummary,
  type ClusterStatus,
  isAway,
  speaksForItself,
  type UnitSummary,
} from "../src/model/status/status.ts";
import { Listing } from "./listing.tsx";
import { Badge } from "./tone.tsx";

/** What a unit last said is no news once its machine is away. */
export function statesOf({ machines }: ClusterStatus): (unit: UnitSummary) => string {
  const away = new Set(machines.filter(({ state }) => isAway(state)).map(({ name }) => name));
  return ({ machine, status }) => (away.has(machine) ? "unknown" : status);
}

export function Units({ status, application }: { status: ClusterStatus; application: ApplicationSummary }): ReactNode {
  const stateOf = statesOf(status);
  const units = application.units.toSorted((a, b) => Number(stateOf(a) === "active") - Number(stateOf(b) === "active"));
  const relations = status.relations.filter(({ ends }) => ends.some((end) => end.startsWith(`${application.name}:`)));
  return (
    <div className="units">
      <h3>
        {application.name} <span className="quiet">runs the charm {application.charm}</span>
      </h3>
      {speaksForItself(application) && (
        <p>
          <Badge state={application.status} /> {application.message}
        </p>
      )}
      <ul className="checklist">
        {relations.map(({ ends }) => (
          <li key={ends.join()}>{ends.join(" → ")}</li>
        ))}
      </ul>
      <Listing
        noun="units"
        headings={["Unit", "Status", "On", "Message"]}
        items={units}
        page={10}
        textOf={(unit) => `${unit.name} ${stateOf(unit)} ${unit.machine} ${unit.message}`}
        row={(unit) => (
          <tr key={unit.name}>
            <td>
              <a href={`#/${status.name}/logs/${unit.name}`}>{unit.name}</a>{" "}
              {unit.leader && <span className="quiet">leader</span>}
            </td>
            <td>
              <Badge state={stateOf(unit)} />
            </td>
            <td>{unit.machine}</td>
            <td className="prose">
              {stateOf(unit) !== unit.status
                ? "its machine is away"
                : [unit.message, ...unit.warnings].filter(Boolean).join(" · ")}
            </td>
          </tr>
        )}
      />
    </div>
  );
}
