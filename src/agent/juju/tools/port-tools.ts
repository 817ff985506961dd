/** Ports are recorded and shown. No firewall is changed. */
import type { HookContext } from "../hook-context.ts";
import { ToolError } from "./arguments.ts";
import { type Call, formerFormat, needed, type Tools } from "./tool.ts";

interface Range {
  readonly protocol: string;
  readonly from: number;
  readonly to: number;
}

function rangeOf(text: string): Range {
  if (text === "icmp") return { protocol: text, from: 0, to: 0 };
  const [, first = "0", last = first, protocol = "tcp"] = /^(\d+)(?:-(\d+))?(?:\/(tcp|udp))?$/.exec(text) ?? [];
  return { protocol, from: Number(first), to: Number(last) };
}

function portIn({ words }: Call): string {
  const text = needed(words[0], "port or range").toLowerCase();
  const { protocol, from, to } = rangeOf(text);
  if (protocol === "icmp") return protocol;
  if (from < 1 || to < from || to > 65_535)
    throw new ToolError(`invalid port "${text}": give 1 to 65535 as in 80, 80-90/udp or icmp`, 2);
  return `${from}${to === from ? "" : `-${to}`}/${protocol}`;
}

function overlaps(first: string, second: string): boolean {
  const [a, b] = [rangeOf(first), rangeOf(second)];
  return first !== second && a.protocol === b.protocol && a.from <= b.to && b.from <= a.to;
}

function inOrder(first: string, second: string): number {
  const [a, b] = [rangeOf(first), rangeOf(second)];
  return a.protocol.localeCompare(b.protocol) || a.from - b.from;
}

/** Returns nothing if all endpoints are meant. */
function endpointsIn({ flags }: Call): string[] | undefined {
  if (!flags.get("endpoints")) return;
  const names = `${flags.get("endpoints")}`.split(",").map((name) => name.trim());
  const bad = names.find((name) => !/^[A-Za-z0-9][\w.-]{0,99}$/.test(name));
  if (bad !== undefined) throw new ToolError(`invalid endpoint "${bad}"`, 2);
  return names;
}

/** With no `endpoints` the port is open for all, and with an empty list it is closed. */
function keep(context: HookContext, port: string, endpoints: readonly string[] | undefined): void {
  const { [port]: _, ...ofOthers } = context.kept.portEndpoints ?? {};
  const others = context.kept.ports.filter((each) => each !== port);
  const portEndpoints = endpoints?.length ? { ...ofOthers, [port]: [...new Set(endpoints)].sort() } : ofOthers;
  const ports = endpoints?.length === 0 ? others : [...others, port].sort(inOrder);
  context.kept = { ...context.kept, ports, portEndpoints };
}

function open(context: HookContext, call: Call): void {
  const { ports, portEndpoints } = context.kept;
  const [port, wanted] = [portIn(call), endpointsIn(call)];
  const rival = ports.find((other) => overlaps(port, other));
  if (rival) throw new ToolError(`cannot open ${port}: port range conflicts with ${rival}`);
  const before = ports.includes(port) ? portEndpoints?.[port] : [];
  keep(context, port, before && wanted && [...before, ...wanted]);
}

/** A port that was open for all endpoints stays open for those that are not named. */
function close(context: HookContext, call: Call): void {
  const { ports, portEndpoints } = context.kept;
  const [port, unwanted] = [portIn(call), endpointsIn(call)];
  if (!ports.includes(port)) {
    const rival = ports.find((other) => overlaps(port, other));
    if (rival) throw new ToolError(`cannot close ${port}: port range conflicts with ${rival}`);
    return;
  }
  const before = portEndpoints?.[port] ?? context.guest.endpoints ?? [];
  keep(context, port, unwanted ? before.filter((name) => !unwanted.includes(name)) : []);
}

export const portTools: Tools = {
  "open-port": { flags: ["endpoints=", formerFormat], mostWords: 1, run: open },
  "close-port": { flags: ["endpoints=", formerFormat], mostWords: 1, run: close },
  "opened-ports": {
    flags: ["endpoints"],
    mostWords: 0,
    prints: "smart",
    run: ({ kept: { ports, portEndpoints } }, { flags }) =>
      ports.map((port) => (flags.has("endpoints") ? `${port} (${portEndpoints?.[port]?.join(", ") ?? "*"})` : port)),
  },
};
