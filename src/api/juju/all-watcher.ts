import { KeelsonError } from "../../basics/errors.ts";
import { throttle } from "../../controller/agents/throttle.ts";
import { Watcher } from "../../controller/agents/watchers.ts";
import { configFor } from "../../model/access/secret-settings.ts";
import type { State } from "../../model/state/state.ts";
import { jujuVersion } from "../../model/views/charm-info.ts";
import type { UserCall } from "../facades/handlers.ts";
import type { Watching } from "../facades/watcher-registry.ts";
import { actionsFor, receiverOf } from "./actions/operations.ts";
import { baseOf, spellBase } from "./bases.ts";
import {
  endpointsOf,
  type JujuUnitStatus,
  jujuOwner,
  keyOf,
  modelStatusOf,
  type StatusInfo,
  timeOf,
} from "./model-status.ts";

const spelled = ({ status: current, message, since }: StatusInfo, version = ""): object => ({
  current,
  message,
  since,
  version,
  data: {},
});

function unitEntity(unit: JujuUnitStatus, url: string): object {
  const ranges = unit.ports.map((text) => {
    const [, from = "0", to = from, protocol = text] = /^(\d+)(?:-(\d+))?\/(\w+)$/.exec(text) ?? [];
    return { "from-port": Number(from), "to-port": Number(to), protocol };
  });
  return {
    name: unit.name,
    application: unit.application,
    base: spellBase(unit.base),
    "charm-url": url,
    life: unit.life,
    "machine-id": unit.machineId,
    "public-address": unit.address,
    "private-address": unit.address,
    "port-ranges": ranges,
    ports: ranges.map(({ protocol, "from-port": number }) => ({ protocol, number })),
    principal: unit.principal ?? "",
    subordinate: !!unit.principal,
    "workload-status": spelled(unit.workload),
    "agent-status": spelled(unit.agent, jujuVersion),
  };
}

function* entitiesOf(
  { controller, daemon, levelOn }: UserCall,
  state: State,
): Generator<[kind: string, id: string, entity: object]> {
  const { name, uuid, life } = state.cluster;
  const { statusInfo, machines, applications } = modelStatusOf(state, controller.statuses.look(state));
  const model = {
    name,
    life,
    owner: jujuOwner,
    "controller-uuid": daemon.uuid,
    "is-controller": false,
    config: { name, uuid },
  };
  yield [
    "model",
    uuid,
    { ...model, status: spelled(statusInfo), constraints: {}, sla: { level: "unsupported", owner: "" } },
  ];
  for (const { name, number, life, node, agent, instance, architecture: arch } of machines) {
    const addresses = node ? [{ value: node.address, type: "ipv4", scope: "local-cloud" }] : [];
    const facts = {
      id: `${number}`,
      "instance-id": node?.id ?? name,
      life,
      base: spellBase(baseOf(state.get("machine", name))),
      addresses,
      hostname: node?.name,
      jobs: ["JobHostUnits"],
    };
    yield [
      "machine",
      name,
      {
        ...facts,
        "agent-status": spelled(agent, jujuVersion),
        "instance-status": spelled(instance),
        "hardware-characteristics": { arch },
      },
    ];
  }
  for (const { name, url, life, subordinate, statusInfo, units } of applications) {
    const facts = {
      name,
      "charm-url": url,
      life,
      exposed: false,
      subordinate,
      config: configFor(state, name, levelOn(uuid)),
      constraints: {},
      "min-units": 0,
      "owner-tag": "",
    };
    yield ["application", name, { ...facts, status: spelled(statusInfo), "workload-version": units[0]?.version ?? "" }];
    for (const unit of units) yield ["unit", unit.name, unitEntity(unit, url)];
  }
  for (const relation of state.all("relation")) {
    const endpoints = endpointsOf(relation).map(({ application, ...own }) => ({
      "application-name": application,
      relation: own,
    }));
    yield ["relation", relation.id, { key: keyOf(relation), id: Number(relation.id), endpoints }];
  }
  for (const action of actionsFor(state, levelOn(uuid))) {
    const { id, name, params, state: status, message = "", results = "{}", askedAt } = action;
    yield [
      "action",
      id,
      {
        id,
        receiver: receiverOf(state, action),
        name,
        parameters: JSON.parse(params),
        status,
        message,
        results: JSON.parse(results),
        enqueued: timeOf(askedAt),
      },
    ];
  }
}

/** Its first answer is the whole model. It keeps what it last sent, and no queue. */
export function watchAll(call: UserCall, state: State): Watching {
  const { uuid } = state.cluster;
  let latest = new Map<string, string>();
  let sent = new Map<string, string>();
  const look = (): ReadonlyMap<string, string> => {
    const entities = state.exists ? [...entitiesOf(call, state)] : [];
    latest = new Map(
      entities.map(([kind, id, entity]) => [`${kind} ${id}`, JSON.stringify({ "model-uuid": uuid, ...entity })]),
    );
    return latest;
  };
  const watcher = new Watcher(call.controller.signals, uuid, look, (signal) =>
    throttle(call.controller.deps.clock, state, signal, 1),
  );
  const next = async (): Promise<object> => {
    if (sent.size > 0 || latest.size === 0) {
      await watcher.next().catch(() => {
        // Clients match on these very words.
        throw new KeelsonError("stopped", "watcher was stopped");
      });
    }
    const delta = (key: string, verb: string, json: string): unknown[] => [key.split(" ")[0], verb, JSON.parse(json)];
    // The removal of an action is kept quiet: it ends python-libjuju's watcher.
    const gone = [...sent].filter(([key]) => !latest.has(key) && !key.startsWith("action "));
    const deltas = [
      ...[...latest].filter(([key, json]) => sent.get(key) !== json).map(([key, json]) => delta(key, "change", json)),
      ...gone.map(([key, json]) => delta(key, "remove", json)),
    ];
    sent = latest;
    return { deltas };
  };
  return { facade: "AllWatcher", next, stop: () => watcher.stop() };
}
