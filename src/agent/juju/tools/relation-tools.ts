import { networkInterfaces } from "node:os";
import type { Data } from "../../../model/state/entities.ts";
import type { HookContext } from "../hook-context.ts";
import { chosenAddressKey, membersOf, withAddresses } from "../sequence.ts";
import { ToolError } from "./arguments.ts";
import { type Call, changesOf, formerFormat, needed, pick, type Tools } from "./tool.ts";

function bagOf(context: HookContext, { words, flags }: Call): Data {
  const { unit, place, turn } = context;
  const { id, application, applicationData } = context.relation(flags.get("relation"));
  const view = unit.relations[id];
  const name = needed(
    words[1] ?? (flags.has("app") || !place?.unit ? place?.relation?.application : place.unit),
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
  const data = membersOf(view).get(name) ?? last ?? (name === place?.unit ? {} : undefined);
  if (!data) throw new ToolError(`cannot read settings for unit "${name}" in relation ${id}: settings not found`);
  return data;
}

/** The controller writes each unit's `private-address`, so one that a charm chooses in its place goes under another key. */
function withChosenAddress({ "private-address": chosen, ...changes }: Data, address: string): Data {
  return chosen === undefined ? changes : { ...changes, [chosenAddressKey]: chosen === address ? "" : chosen };
}

function setData(context: HookContext, call: Call): void {
  const { id } = context.relation(call.flags.get("relation"));
  if (!call.flags.has("app"))
    context.write(id, "unit", withChosenAddress(changesOf(call), context.turn.surroundings.address));
  else if (context.leads) context.write(id, "application", changesOf(call));
  else throw new ToolError("cannot write relation settings");
}

/** A machine has one address, whatever the endpoint. */
function network(context: HookContext, { words, flags }: Call): unknown {
  needed(words[0] || undefined, "binding name");
  if (flags.has("relation")) context.relation(flags.get("relation"));
  const { address } = context.turn.surroundings;
  const parts = { "bind-address": address, "ingress-address": address, "egress-subnets": [`${address}/32`] };
  const asked = Object.entries({ ...parts, "primary-address": address }).filter(([name]) => flags.has(name));
  if (flags.has("primary-address") && asked.length > 1)
    throw new ToolError("--primary-address must be the only flag specified");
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
  // Juju's YAML also has these two names without their hyphens, and charmhelpers' users read those.
  const former = flags.get("format") === "json" ? {} : { macaddress: mac, interfacename: name };
  return {
    "bind-addresses": [{ "mac-address": mac, "interface-name": name, ...former, addresses }],
    "ingress-addresses": [address],
    "egress-subnets": parts["egress-subnets"],
  };
}

export const relationTools: Tools = {
  "relation-ids": {
    mostWords: 1,
    prints: "smart",
    run({ relations, hook, place }, { words }) {
      const name = needed(words[0] ?? place?.relation?.endpoint, "endpoint name");
      const broken = hook?.event === "broken" ? hook.relation?.id : undefined;
      return [...relations.values()]
        .filter(({ id, endpoint }) => endpoint === name && id !== broken)
        .map(({ id }) => `${name}:${id}`);
    },
  },
  "relation-list": {
    mostWords: 0,
    flags: ["relation=", "app"],
    prints: "smart",
    run(context, { flags }) {
      const { application, members } = context.relation(flags.get("relation"));
      return flags.has("app") ? application : Object.keys(members).sort();
    },
  },
  "relation-get": {
    mostWords: 2,
    flags: ["relation=", "app"],
    prints: "smart",
    run: (context, call) => pick(bagOf(context, call), call.words[0] || undefined),
  },
  "relation-set": { flags: ["relation=", "app", "file=", formerFormat], run: setData },
  "relation-model-get": {
    mostWords: 0,
    flags: ["relation="],
    prints: "smart",
    run(context, { flags }) {
      context.relation(flags.get("relation"));
      return { uuid: context.turn.surroundings.clusterUuid };
    },
  },
  "network-get": {
    mostWords: 1,
    flags: ["relation=", "primary-address", "bind-address", "ingress-address", "egress-subnets"],
    prints: "smart",
    run: network,
  },
  "unit-get": {
    mostWords: 1,
    prints: "smart",
    run({ turn }, { words: [key] }) {
      if (key !== "private-address" && key !== "public-address") throw new ToolError(`unknown setting "${key}"`, 2);
      return turn.surroundings.address;
    },
  },
};
