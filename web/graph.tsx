import type { ReactNode } from "react";
import type { ApplicationSummary, ClusterStatus } from "../src/model/status.ts";
import { columnsOf, type Edge } from "./layout.ts";
import { signs, type Tone, toneOf, worstOf } from "./tone.tsx";
import { statesOf } from "./units.tsx";

const box = { width: 176, height: 56, across: 272, down: 84, margin: 14 } as const;
const clipped = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length - 1)}…` : text;

interface Placed {
  readonly application: ApplicationSummary;
  readonly x: number;
  readonly y: number;
  readonly tone: Tone;
  readonly active: number;
}

/** One that passes over a column bends away from it. */
function curve(from: Placed, to: Placed): string {
  const [x1, y1, x2, y2] = [from.x + box.width, from.y + box.height / 2, to.x, to.y + box.height / 2];
  const bend = Math.abs(x2 - x1) > box.across ? Math.sign(y2 - y1 || 1) * box.down * 0.75 : 0;
  const reach = Math.max(48, (x2 - x1) / (bend ? 5 : 2));
  return `M${x1} ${y1}C${x1 + reach} ${y1 + bend} ${x2 - reach} ${y2 + bend / 4} ${x2} ${y2}`;
}

export function Graph({ status, selected }: { status: ClusterStatus; selected?: string }): ReactNode {
  const relations = status.relations.filter(({ ends }) => ends.length === 2);
  const edges = relations.map(
    ({ ends: [from = "", to = ""] }): Edge => [from.split(":")[0] ?? "", to.split(":")[0] ?? ""],
  );
  const columns = columnsOf(
    status.applications.map(({ name }) => name),
    edges,
  );
  const rows = Math.max(0, ...columns.map((column) => column.length));
  const stateOf = statesOf(status);
  const placed = new Map<string, Placed>();
  for (const application of status.applications) {
    const column = columns.findIndex((names) => names.includes(application.name));
    const names = columns[column] ?? [];
    const tones = application.units.map((unit) => toneOf(stateOf(unit)));
    const y = (names.indexOf(application.name) + (rows - names.length) / 2) * box.down;
    placed.set(application.name, {
      application,
      x: column * box.across,
      y,
      tone: worstOf(tones),
      active: tones.filter((tone) => tone === "good").length,
    });
  }
  if (rows === 0)
    return (
      <p className="empty">
        It has none. <code>keelson deploy</code> adds one.
      </p>
    );
  const [width, height] = [
    (columns.length - 1) * box.across + box.width + 2 * box.margin,
    (rows - 1) * box.down + box.height + 2 * box.margin,
  ];
  return (
    <div className="graph">
      <svg
        viewBox={`${-box.margin} ${-box.margin} ${width} ${height}`}
        width={width}
        height={height}
        aria-label="Applications and their relations"
      >
        {edges.map((edge, index) => {
          const [[from, to], relation] = [edge.map((name) => placed.get(name)), relations[index]];
          const label = `${relation?.ends.join(" → ")} (${relation?.interface})`;
          const emphasis = !selected ? "" : edge.includes(selected) ? "chosen" : "faint";
          return (
            from &&
            to && (
              <path key={label} className={`edge ${worstOf([from.tone, to.tone])} ${emphasis}`} d={curve(from, to)}>
                <title>{label}</title>
              </path>
            )
          );
        })}
        {[...placed].map(([name, { application, x, y, tone, active }]) => (
          <a
            key={name}
            href={`#/${status.name}//${name === selected ? "" : name}`}
            className={`node ${tone}`}
            aria-current={name === selected || undefined}
            aria-label={`${name}: ${active} of ${application.units.length} active`}
          >
            <g transform={`translate(${x} ${y})`}>
              <rect width={box.width} height={box.height} rx={10} />
              <circle cx={26} cy={28} r={12} />
              <text className="sign" x={26} y={33}>
                {signs[tone]}
              </text>
              <text className="name" x={48} y={25}>
                {clipped(name, 15)}
              </text>
              <text className="count" x={48} y={42}>
                {active}/{application.units.length} active{application.guest ? " · yours" : ""}
              </text>
            </g>
          </a>
        ))}
      </svg>
    </div>
  );
}
