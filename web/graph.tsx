import type { ReactNode } from "react";
import { type ClusterStatus, hasOwnTrouble } from "../src/model/status/status.ts";
import { box, type Edge, layOut, type Point } from "./layout.ts";
import { signs, toneOf, worstOf } from "./tone.tsx";
import { statesOf } from "./units.tsx";

const margin = 6;
const clipped = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length - 1)}…` : text;

function pathOf(route: readonly Point[]): string {
  const reach = (box.across - box.width) / 2;
  const steps = route.slice(1).map((to, index) => {
    const x = (route[index]?.x ?? 0) + box.width;
    const y = route[index]?.y;
    return `${index === 0 ? "M" : "L"}${x} ${y}C${x + reach} ${y} ${to.x - reach} ${to.y} ${to.x} ${to.y}`;
  });
  return steps.join("");
}

export function Graph({ status, selected }: { status: ClusterStatus; selected?: string }): ReactNode {
  if (status.applications.length === 0)
    return (
      <p className="empty">
        It has none. <code>keelson deploy</code> adds one.
      </p>
    );
  const relations = status.relations.filter(({ ends }) => ends.length === 2);
  const edges = relations.map(
    ({ ends: [from = "", to = ""] }): Edge => [from.split(":")[0] ?? "", to.split(":")[0] ?? ""],
  );
  const applications = status.applications.toSorted((a, b) => Number(a.guest) - Number(b.guest));
  const { width, height, places, routes } = layOut(
    applications.map(({ name }) => name),
    edges,
  );
  const stateOf = statesOf(status);
  const tones = new Map(applications.map(({ name, units }) => [name, units.map((unit) => toneOf(stateOf(unit)))]));
  const worstTones = new Map([...tones].map(([name, all]) => [name, worstOf(all)]));
  return (
    <div className="graph">
      <svg
        viewBox={`${-margin} 0 ${width + 2 * margin} ${height}`}
        width={width + 2 * margin}
        height={height}
        aria-label="Applications and their relations"
      >
        {edges.map((edge, index) => {
          const label = `${relations[index]?.ends.join(" → ")} (${relations[index]?.interface})`;
          const tone = worstOf(edge.map((name) => worstTones.get(name) ?? "none"));
          const emphasis = !selected ? "" : edge.includes(selected) ? "chosen" : "faint";
          return (
            <path key={label} className={`edge ${tone} ${emphasis}`} d={pathOf(routes[index] ?? [])}>
              <title>{label}</title>
            </path>
          );
        })}
        {applications.map((application) => {
          const { name, guest: isUsers } = application;
          const own = tones.get(name) ?? [];
          const { x = 0, y = 0 } = places.get(name) ?? {};
          const tone = worstOf(hasOwnTrouble(application) ? [...own, toneOf(application.status)] : own);
          const active = own.filter((each) => each === "good").length;
          return (
            <a
              key={name}
              href={`#/${status.name}//${name === selected ? "" : name}`}
              className={`node ${tone}`}
              aria-current={name === selected || undefined}
              aria-label={`${name}: ${active} of ${own.length} active`}
            >
              <g transform={`translate(${x} ${y - box.height / 2})`}>
                <rect width={box.width} height={box.height} rx={10} />
                <circle cx={26} cy={28} r={12} />
                <text className="sign" x={26} y={33}>
                  {signs[tone]}
                </text>
                <text className="name" x={48} y={25}>
                  {clipped(name, 15)}
                </text>
                <text className="count" x={48} y={42}>
                  {own.length > 0 ? `${active}/${own.length} active` : "no units"}
                  {isUsers ? " · yours" : ""}
                </text>
              </g>
            </a>
          );
        })}
      </svg>
    </div>
  );
}
