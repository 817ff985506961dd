import { networkInterfaces } from "node:os";
import type { Data, Life } from "../../../model/state/entities.ts";
import type { HookContext } from "../hook-context.ts";
import { membersOf, withAddresses } from "../sequence.ts";
import { ToolError } from "./arguments.ts";
import { type Call, changesOf, needed, pick, type Tools } from "./tool.ts";

function bagOf(context: HookContext, { words, flags }: Call): Data {
  const { unit, hook, turn } = context;
  const { id, application, applicationData } = context.relation(flags.get("relation"));
  const view = unit.relations[id];
  const name = needed(
    words[1] ?? (flags.has("app") || !hook?.unit ? hook?.relation?.application : hook.unit),
    "unit or application",
  );
  if (flags.has("app") || !name.includes("/")) {
    const [owner] = name.split("/");
    if (owner === unit.application && (context.leads || application === owner)) return context.own(id, "application");
    if (owner === application) return view?.applicationData ?? applicationData;
    throw new ToolError("permission denied");
  }
  if (name === unit.name) return withAddresses(context.own(id, "unit"), turn.surroundings.address);
  // A unit that has left is read as it was last seen.
  const last = context.now.record().seen.relations[id]?.members[name];
  const data = membersOf(view).get(name) ?? last ?? (name === hook?.unit ? {} : undefined);
  if (!data) throw new ToolError(`cannot read settings for unit "${name}" in relation ${id}: settings not found`);
  return data;
}

/** Other units' statuses are in no view, so a unit counts as active once it has joined. */
function goalState({ unit, guest }: HookContext): unknown {
  const since = new Date().toISOString().replace("T", " ").replace(/\.\d+/, "");
  const entries = (units: Readonly<Record<string, Life>>, hasJoined: (name: string) => boolean): object =>
    Object.fromEntries(
      Object.entries(units)
        .filter(([, life]) => life !== "dead")
        .map(([name, life]) => [
          name,
          { status: life === "dying" ? life : hasJoined(name) ? "active" : "waiting", since },
        ]),
    );
  const relations = new Map<string, object>();
  for (const { endpoint, application, goal, members } of Object.values(unit.relations)) {
    if (application === unit.application) continue;
    const units = entries(goal, (name) => name in members);
    relations.set(endpoint, { ...relations.get(endpoint), [application]: { status: "joined", since }, ...units });
  }
  return { units: entries(guest.units, () => true), relations: Object.fromEntries(relations) };
}

/** A machine has one address, whatever the endpoint. */
function network(context: HookContext, { words, flags }: Call): unknown {
  needed(words[0], "binding name");
  if (flags.has("relation")) context.relation(flags.get("relation"));
  const { address } = context.turn.surroundings;
  const parts = { "bind-address": address, "ingress-address": address, "egress-subnets": [`${address}/32`] };
  const asked = Object.entries({ ...parts, "primary-address": address }).filter(([name]) => flags.has(name));
  if (asked.length > 0) return asked.length === 1 ? asked[0]?.[1] : Object.fromEntries(asked);
  const links = Object.entries(networkInterfaces()).flatMap(([name, all = []]) =>
    all.map((each) => ({ name, ...each })),
  );
  const {
    name = "",
    mac = "",
    netmask = "255.255.255.255",
    cidr,
  } = links.find((link) => link.address === address) ?? {};
  const start = address.split(".").map((octet, index) => Number(octet) & Number(netmask.split(".")[index]));
  const addresses = [
    { hostname: "", value: address, address, cidr: `${start.join(".")}/${cidr?.split("/")[1] ?? 32}` },
  ];
  return {
    "bind-addresses": [{ "mac-address": mac, "interface-name": name, addresses }],
    "ingress-addresses": [address],
    "egress-subnets": parts["egress-subnets"],
  };
}

export const relationTools: Tools = {
  "relation-ids": {
    prints: "smart",
    run({ relations, hook }, { words }) {
      const name = needed(words[0] ?? hook?.relation?.endpoint, "endpoint name");
      const broken = hook?.event === "broken" ? hook.relation?.id : undefined;
      return [...relations.values()]
        .filter(({ id, endpoint }) => endpoint === name && id !== broken)
        .map(({ id }) => `${name}:${id}`);
    },
  },
  "relation-list": {
    flags: ["relation=", "app"],
    prints: "smart",
    run(context, { flags }) {
      const { application, members } = context.relation(flags.get("relation"));
      return flags.has("app") ? application : Object.keys(members).sort();
    },
  },
  "relation-get": {
    flags: ["relation=", "app"],
    prints: "smart",
    run: (context, call) => pick(bagOf(context, call), call.words[0]),
  },
  "relation-set": {
    flags: ["relation=", "app", "file="],
    run(context, call) {
      const { id } = context.relation(call.flags.get("relation"));
      if (call.flags.has("app") && !context.leads) throw new ToolError("cannot write relation settings");
      context.write(id, call.flags.has("app") ? "application" : "unit", changesOf(call));
    },
  },
  "relation-model-get": {
    flags: ["relation="],
    prints: "smart",
    run(context, { flags }) {
      context.relation(flags.get("relation"));
      return { uuid: context.turn.surroundings.clusterUuid };
    },
  },
  "goal-state": { prints: "yaml", run: goalState },
  "network-get": {
    flags: ["relation=", "primary-address", "bind-address", "ingress-address", "egress-subnets"],
    prints: "smart",
    run: network,
  },
  "unit-get": {
    prints: "smart",
    run({ turn }, { words: [key] }) {
      if (key !== "private-address" && key !== "public-address") throw new ToolError(`unknown setting "${key}"`, 2);
      return turn.surroundings.address;
    },
  },
};
