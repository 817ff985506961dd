/** Compares what a change takes with what the project has left. */
import { KeelsonError } from "../../../basics/errors.ts";
import { ok, problem } from "../../preflight.ts";
import type { CheckOptions, Finding, Proposal } from "../../provider.ts";
import { Heat } from "../heat.ts";
import { Keystone } from "../keystone.ts";
import { loginOf } from "../provider-state.ts";
import { Service, serviceKinds } from "../services/service.ts";
import { demandOf, type FlavorSize } from "./demand.ts";
import { describeShortage, type Quotas, quotaNames, shortagesOf } from "./quotas.ts";
import { quotaReaders, readFlavors } from "./readers.ts";

/** The check is only advice, so a service that hangs may not hold a change up for long. */
const patience = 15_000;

interface Survey {
  readonly projectId: string;
  readonly quotas: Quotas;
  readonly flavors: ReadonlyMap<string, FlavorSize>;
  /** Why some of it could not be read. */
  readonly gaps: readonly string[];
}

function reasonOf(error: unknown, signal: AbortSignal): string {
  if (error instanceof KeelsonError) return error.message;
  if (signal.aborted) return `no answer came in ${patience / 1000} s`;
  throw error;
}

/** Only the services that the change takes something of are asked. */
async function survey(keystone: Keystone, proposal: Proposal, signal: AbortSignal): Promise<Survey> {
  const demand = demandOf(proposal);
  const projectId = (await keystone.project(signal)).id;
  const gaps: string[] = [];
  const attempt = <T>(what: string, reading: Promise<T>): Promise<T | undefined> =>
    reading.catch((error: unknown) => void gaps.push(`${what} (${reasonOf(error, signal)})`));
  const readings = quotaReaders
    .filter(({ names }) => names.some((name) => demand[name] > 0))
    .map((reader) =>
      attempt(`${reader.kind.name}'s quotas`, reader.read(new Service(reader.kind, keystone, signal), projectId)),
    );
  const nova = new Service(serviceKinds.nova, keystone, signal);
  const flavors = demand.instances > 0 ? await attempt("the flavors' cores and memory", readFlavors(nova)) : undefined;
  const quotas: Quotas = Object.assign({}, ...(await Promise.all(readings)));
  return { projectId, quotas, flavors: flavors ?? new Map(), gaps: gaps.sort() };
}

/** `doctor` knows nothing of the controller's clusters, and the file's own may be among what the project uses. */
async function hasClusterNamed(name: string, keystone: Keystone, signal: AbortSignal): Promise<boolean> {
  const stacks = await new Heat(keystone, signal).list({ tags: "keelson" });
  return stacks.some(({ stack_name }) => stack_name.replace(/-[0-9a-f]{8}$/, "") === `keelson-${name}`);
}

async function compare(
  keystone: Keystone,
  proposal: Proposal,
  { thorough }: CheckOptions,
  signal: AbortSignal,
): Promise<Finding[]> {
  const { spec, dryRun } = proposal;
  const { projectId, quotas, flavors, gaps } = await survey(keystone, proposal, signal);
  const demand = demandOf(proposal, (flavor) => flavors.get(flavor));
  const shortages = shortagesOf(demand, quotas).map((shortage) => describeShortage(shortage, projectId));
  if (thorough && shortages.length > 0 && (await hasClusterNamed(spec.name, keystone, signal))) {
    const message = `the project has a cluster named ${spec.name} already, and its quotas have no room for a second`;
    return [problem("quotas", "warning", message, "`keelson plan` counts only what the file adds to it.")];
  }
  // A plan can be shown although it could not be carried out.
  const findings = shortages.map(({ message, hint }) => problem("quotas", dryRun ? "warning" : "error", message, hint));
  if (!thorough) return findings;
  const unchecked = gaps.map((gap) =>
    problem("quotas", "warning", `${gap} could not be read`, "If a quota is short, the stack that needs it will fail."),
  );
  const isAllWell = findings.length + unchecked.length === 0;
  return isAllWell ? [ok("quotas", "the project's quotas have room for it")] : [...findings, ...unchecked];
}

/**
 * A change that takes nothing more makes no call. What cannot be read is no reason to refuse, and only `doctor` says so.
 * `session` spares a login, where the caller has one.
 */
export async function checkQuotas(proposal: Proposal, options: CheckOptions, session?: Keystone): Promise<Finding[]> {
  const demand = demandOf(proposal);
  const login = (proposal.standing && loginOf(proposal.standing)) ?? proposal.cloud;
  const keystone = session ?? (login && new Keystone(login));
  if (!keystone || quotaNames.every((name) => demand[name] === 0)) return [];
  const signal = AbortSignal.timeout(patience);
  try {
    return await compare(keystone, proposal, options, signal);
  } catch (error) {
    const message = `the quotas could not be checked (${reasonOf(error, signal)})`;
    return options.thorough ? [problem("quotas", "warning", message, "Try again.")] : [];
  }
}
