/** Reads the audit logs of a cluster's API servers, merged by time. */
import { buffer } from "node:stream/consumers";
import { formatDuration } from "../../basics/duration.ts";
import { describeError, KeelsonError } from "../../basics/errors.ts";
import { quote, suggestion } from "../../basics/suggest.ts";
import { requireEngine } from "../../engines/index.ts";
import { machinesOf } from "../../model/plan/lifecycle.ts";
import type { State } from "../../model/state/state.ts";
import type { AuditLine } from "../../rpc/cluster-methods.ts";
import type { ResultOf } from "../../rpc/methods.ts";
import { controlGroupOf } from "../../spec/rules.ts";
import type { Dependencies } from "../dependencies.ts";
import { type RemoteNeeds, spawnOn, succeeded } from "../machines/remote.ts";
import { RotatedLog } from "./rotated-log.ts";

type AuditNeeds = RemoteNeeds & { readonly deps: Pick<Dependencies, "clock"> };

const deadline = 30_000;
/** These are the bytes that all machines may give in one answer. A follower asks again. */
const budgets = { follower: 2 * 1024 * 1024, look: 16 * 1024 * 1024 } as const;

/** The fields of Kubernetes' audit event that a line shows. */
interface AuditEvent {
  readonly stage?: string;
  readonly stageTimestamp?: string;
  readonly verb?: string;
  readonly requestURI?: string;
  readonly user?: { readonly username?: string };
  readonly impersonatedUser?: { readonly username?: string };
  readonly objectRef?: { readonly name?: string };
  readonly sourceIPs?: readonly string[];
  readonly responseStatus?: { readonly code?: number };
}

function parse(line: string): AuditEvent | undefined {
  try {
    return JSON.parse(line);
  } catch {
    return;
  }
}

function summaryOf({ user, impersonatedUser, verb, requestURI = "", objectRef, ...event }: AuditEvent): string {
  const who = `${user?.username ?? "a stranger"}${impersonatedUser ? ` as ${impersonatedUser.username}` : ""}`;
  const path = requestURI.replace(/\?.*/s, "");
  // The path of a request that makes something ends before its name.
  const name = objectRef?.name && !path.split("/").includes(objectRef.name) ? `/${objectRef.name}` : "";
  const outcome = `${event.responseStatus?.code ?? "received"}${event.stage === "ResponseStarted" ? " (begun)" : ""}`;
  // A client can put any address before its own in this list.
  const summary = `${who} ${verb} ${path}${name} ${outcome} from ${event.sourceIPs?.at(-1)}`;
  return summary.replace(/\p{Cc}/gu, "\uFFFD");
}

/** A line that has been cut is left out. */
export function auditLineOf(machine: string, line: string): AuditLine[] {
  const event = parse(line);
  if (typeof event?.stageTimestamp !== "string") return [];
  return [{ at: event.stageTimestamp, machine, service: "audit", message: summaryOf(event), event }];
}

async function outputOf(
  services: AuditNeeds,
  state: State,
  machine: string,
  command: readonly string[],
): Promise<Buffer> {
  const child = await spawnOn(services, state, machine, command);
  child.stdin.end();
  const doing = `reading the audit log of ${machine}`;
  const cancel = services.deps.clock.after(deadline, () => {
    child.stdout.destroy(new KeelsonError("timeout", `${doing} took more than ${formatDuration(deadline)}`));
    child.kill();
  });
  const [output] = await Promise.all([buffer(child.stdout), succeeded(child, doing)]).finally(cancel);
  return output;
}

function machinesToRead(state: State, target: string | undefined): string[] {
  const names = machinesOf(state, controlGroupOf(state.cluster.spec)).map(({ name }) => name);
  if (target === undefined) return names;
  if (names.includes(target)) return [target];
  throw new KeelsonError("not-found", `${quote(target)} is no machine of the control plane`, suggestion(target, names));
}

/** With a machine's cursor, it gives only what has come since, a part at a time. */
export async function readAuditLog(
  services: AuditNeeds,
  state: State,
  query: { target?: string; lines: number; cursors: Readonly<Record<string, string>> },
): Promise<ResultOf<"Machines.AuditLog">> {
  const { spec, name } = state.cluster;
  const path = requireEngine(spec).auditLog?.(spec);
  if (!path)
    throw new KeelsonError(
      "refused",
      `${name}'s own API keeps no audit log`,
      `See \`keelson events ${name} --users\`.`,
    );
  const machines = machinesToRead(state, query.target);
  const isFollowing = Object.keys(query.cursors).length > 0;
  const budget = Math.floor((isFollowing ? budgets.follower : budgets.look) / machines.length);
  const cursors = { ...query.cursors };
  const unreachable: string[] = [];
  const read = async (machine: string): Promise<AuditLine[]> => {
    try {
      const log = new RotatedLog((command) => outputOf(services, state, machine, command), path);
      const after = cursors[machine];
      const { lines, cursor } = await (after ? log.after(after, budget) : log.latest(query.lines, budget));
      cursors[machine] = cursor;
      return lines.flatMap((line) => auditLineOf(machine, line));
    } catch (error) {
      unreachable.push(describeError(error));
      return [];
    }
  };
  const lines = (await Promise.all(machines.map(read))).flat().sort((a, b) => (a.at < b.at ? -1 : a.at > b.at ? 1 : 0));
  return { lines: isFollowing ? lines : lines.slice(Math.max(0, lines.length - query.lines)), cursors, unreachable };
}
