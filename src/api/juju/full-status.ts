import type { State } from "../../model/state/state.ts";
import { jujuVersion } from "../../model/views/charm-info.ts";
import { endsOf } from "../../model/views/visibility.ts";
import { baseOf } from "./bases.ts";
import {
  endpointsOf,
  type JujuApplicationStatus,
  type JujuUnitStatus,
  keyOf,
  type ModelStatus,
  modelFacts,
  type StatusInfo,
  timeOf,
} from "./model-status.ts";

const detailed = ({ status, message: info, since }: StatusInfo, version = ""): object => ({
  status,
  info,
  since,
  version,
  data: {},
  kind: "",
  life: "",
});
const lifeOf = (life: string): string => (life === "alive" ? "" : life);

function unitStatus(unit: JujuUnitStatus, subordinates: ReadonlyMap<string, JujuUnitStatus[]>): [string, object] {
  const below = (subordinates.get(unit.name) ?? []).map((each) => unitStatus(each, subordinates));
  return [
    unit.name,
    {
      "agent-status": detailed(unit.agent, jujuVersion),
      "workload-status": detailed(unit.workload),
      "workload-version": unit.version,
      machine: unit.principal ? "" : unit.machineId,
      "public-address": unit.address,
      "opened-ports": unit.ports,
      charm: "",
      leader: unit.leader,
      subordinates: Object.fromEntries(below),
    },
  ];
}

function applicationStatus(
  state: State,
  application: JujuApplicationStatus,
  subordinates: ReadonlyMap<string, JujuUnitStatus[]>,
): object {
  const { name, url, base, statusInfo, life, units, subordinate, operated, scale } = application;
  const relations = new Map<string, string[]>();
  for (const { own, remote } of state.relationsOf(name).map((relation) => endsOf(relation, name)))
    relations.set(own.endpoint, [...(relations.get(own.endpoint) ?? []), remote.application]);
  const principals = units.flatMap(({ principal }) => principal?.split("/")[0] ?? []);
  return {
    charm: url,
    "charm-channel": state.get("charm", name)?.origin?.channel,
    "charm-rev": state.get("charm", name)?.origin?.revision,
    base,
    status: detailed(statusInfo),
    life: lifeOf(life),
    exposed: false,
    int: operated && scale,
    units: Object.fromEntries(subordinate ? [] : units.map((unit) => unitStatus(unit, subordinates))),
    relations: Object.fromEntries(relations),
    "subordinate-to": [...new Set(principals)],
    "endpoint-bindings": {},
    "workload-version": units[0]?.version ?? "",
    "can-upgrade-to": "",
    "charm-version": "",
    "charm-profile": "",
    "meter-statuses": {},
    "public-address": "",
  };
}

/** Each pattern is a name of an application or a unit, with `*` for any text. */
export function fullStatus(state: State, modelStatus: ModelStatus, patterns: readonly string[], now: number): object {
  const isWanted = (name: string): boolean =>
    patterns.length === 0 || patterns.some((pattern) => matchesGlob(name, pattern));
  const applications = modelStatus.applications.filter(
    ({ name, units }) => isWanted(name) || units.some((unit) => isWanted(unit.name)),
  );
  const placements = new Set(applications.flatMap(({ units }) => units.map(({ machine }) => machine)));
  const subordinates = new Map<string, JujuUnitStatus[]>();
  for (const unit of modelStatus.applications.flatMap(({ units }) => units))
    if (unit.principal) subordinates.set(unit.principal, [...(subordinates.get(unit.principal) ?? []), unit]);
  const machines = modelStatus.machines
    .filter(({ name }) => placements.has(name))
    .map(({ number, name, node, agent, instance, architecture }) => [
      `${number}`,
      {
        id: `${number}`,
        "agent-status": detailed(agent, jujuVersion),
        "instance-status": detailed(instance),
        base: baseOf(state.get("machine", name)),
        "modification-status": detailed({ ...agent, status: "idle", message: "" }),
        "instance-id": node?.id ?? name,
        "display-name": name,
        "dns-name": node?.publicAddress ?? node?.address ?? "",
        "ip-addresses": node && [node.address],
        hostname: node?.name,
        containers: {},
        constraints: "",
        hardware: architecture ? `arch=${architecture}` : "",
        jobs: ["JobHostUnits"],
        "has-vote": false,
        "wants-vote": false,
      },
    ]);
  const relations = state
    .all("relation")
    .filter(({ ends }) => ends.some((end) => applications.some(({ name }) => name === end.application)))
    .map((relation) => ({
      id: Number(relation.id),
      key: keyOf(relation),
      interface: relation.interface,
      scope: relation.scope,
      status: detailed({ ...modelStatus.statusInfo, status: "joined", message: "" }),
      endpoints: endpointsOf(relation).map(({ application, name, role }) => ({
        application,
        name,
        role,
        subordinate: modelStatus.applications.some((each) => each.name === application && each.subordinate),
      })),
    }));
  const { name, type, "cloud-tag": cloud } = modelFacts(state);
  return {
    model: {
      name,
      type,
      "cloud-tag": cloud,
      version: jujuVersion,
      "available-version": "",
      "model-status": detailed(modelStatus.statusInfo),
      sla: "unsupported",
      "meter-status": { color: "", message: "" },
    },
    machines: Object.fromEntries(machines),
    applications: Object.fromEntries(
      applications.map((each) => [each.name, applicationStatus(state, each, subordinates)]),
    ),
    relations,
    offers: {},
    "remote-applications": {},
    branches: {},
    "controller-timestamp": timeOf(now),
  };
}

/** This searches, and uses no regular expression, which a pattern of many stars could keep busy. */
export function matchesGlob(name: string, pattern: string): boolean {
  const [first = "", ...rest] = pattern.split("*");
  const last = rest.pop();
  if (last === undefined) return name === first;
  let at = name.startsWith(first) ? first.length : -1;
  for (const part of rest) at = at < 0 || !name.includes(part, at) ? -1 : name.indexOf(part, at) + part.length;
  return at >= 0 && name.slice(at).endsWith(last);
}
