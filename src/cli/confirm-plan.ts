/** The steps that every command which changes a cluster shares: show, confirm, commit, wait, and say how it ended. */
import { formatDuration } from "../basics/duration.ts";
import { KeelsonError } from "../basics/errors.ts";
import { engineTraits } from "../engines/traits.ts";
import { type Change, confirmationsOf, describeChange, type Plan } from "../model/plan/plan.ts";
import { hasOwnTrouble, inWords } from "../model/status/status.ts";
import { providerTraits } from "../providers/traits.ts";
import type { Link } from "./connect.ts";
import { confirm } from "./input/confirm.ts";
import { type Formatted, note, painterFor, print, printable } from "./output/output.ts";
import { renderChanges, renderChecklist } from "./output/render.ts";
import { failure, settled, unitsAbout, type WaitOptions, waitFor } from "./wait.ts";

export interface ChangeOptions extends Formatted, WaitOptions {
  readonly yes?: boolean;
  /** The user's applications, or units, that the command waits for and answers for. */
  readonly about?: true | readonly string[];
}

/** How often a plan is shown, if each time a pod or volume that it would destroy appears before it is committed. */
const mostRounds = 5;

function inUsersWords(confirmation: string, changes: readonly Change[]): string {
  const change = changes.find((each) => describeChange(each) === confirmation);
  return change?.part ? `${change.action} ${change.part} ${change.name}` : confirmation;
}

/** The controller commits only what was listed here, so a plan that has changed meanwhile is refused. */
export async function commit(
  options: ChangeOptions,
  call: (terms: { dryRun?: boolean; confirmed?: string[]; expect?: string }) => Promise<Plan>,
): Promise<Plan> {
  const confirmed = new Set<string>();
  for (let round = 1; ; round++) {
    const { changes, stamp } = await call({ dryRun: true });
    const creates = changes.some(({ kind, action }) => kind === "cluster" && action === "add");
    if (changes.length > 0 && !creates) note(renderChanges(changes, painterFor(process.stderr)));
    const news = confirmationsOf(changes).filter((confirmation) => !confirmed.has(confirmation));
    if (news.length > 0 && !options.yes) await confirm(news.map((confirmation) => inUsersWords(confirmation, changes)));
    for (const confirmation of news) confirmed.add(confirmation);
    try {
      return await call({ confirmed: [...confirmed], expect: stamp });
    } catch (error) {
      if (!(error instanceof KeelsonError && error.code === "needs-confirmation") || round === mostRounds) throw error;
      note("More would be lost than was listed, so here is the plan again.");
    }
  }
}

export const secondsTaken = (): number => Math.round(performance.now() / 100) / 10;
export const timeTaken = (): string => (performance.now() < 950 ? "under 1 s" : formatDuration(performance.now()));

/** Waits for the cluster to be ready, unless told not to, and prints the result. */
export async function finish(
  link: Link,
  options: ChangeOptions,
  { cluster, changes, warnings = [] }: Plan,
  extra: object = {},
): Promise<void> {
  const { about = [] } = options;
  // A wait shows them itself, among the other warnings that the cluster records.
  if (!options.wait) for (const warning of warnings) note(printable(`! ${cluster}: ${warning}`));
  const status = options.wait
    ? await waitFor(link, cluster, settled(about), options.timeout)
    : (await link.client.call("Clusters.Status", { cluster })).status;
  const isBuilt =
    status && providerTraits(status.provider).hasMachines && changes.some(({ kind }) => kind === "cluster");
  const next = isBuilt ? `  Next: ${engineTraits(status.engine).connectLine(cluster)}` : "";
  const unwell = options.wait && status ? unitsAbout(status, about).filter((unit) => unit.status !== "active") : [];
  const broken = unwell.filter((unit) => unit.status === "error").map(({ name }) => name);
  if (broken.length > 0) throw failure("failed", `${broken.join(", ")} failed`, status);
  if (options.wait && status) note(renderChecklist(status.checklist, painterFor(process.stderr)));
  const troubled = (options.wait && status ? status.applications : []).filter(
    (application) => hasOwnTrouble(application) && (about === true || about.includes(application.name)),
  );
  for (const each of [...troubled, ...unwell]) note(printable(`! ${each.name}: ${inWords(each.status, each.message)}`));
  await print(options, { name: cluster, state: status?.state, changes, seconds: secondsTaken(), ...extra }, () => {
    if (!options.wait) return `${cluster} is ${status?.state}.  Next: keelson status ${cluster} --watch`;
    return `${cluster} ${status?.state === "ready" ? "is ready" : "has settled"} in ${timeTaken()}.${next}`;
  });
}
