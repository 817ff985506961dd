/**
 * Works out which labels a node should have, whatever the engine, and which of its present labels are Keelson's to
 * change.
 */
import { type Config, parseLabelItems, splitItems } from "../../sdk/index.ts";
import { cloudLabels } from "./options.ts";

const cloudLabel = "juju.io/cloud";
/** How long a failing call to set a node's labels is tried again. */
export const retryWindow = 180_000;

export interface WantedLabels {
  readonly labels: ReadonlyMap<string, string>;
  /** Keys that a malformed item was meant to set. They stay as they are. */
  readonly held: ReadonlySet<string>;
  readonly warnings: readonly string[];
}

/**
 * A node's labels, from its application's `labels` and `cloud` options. The engine's own labels win over the user's.
 */
export function labelsFor(
  application: string,
  config: Config,
  own: Readonly<Record<string, string>> = {},
): WantedLabels {
  const { labels, malformed } = parseLabelItems(String(config.labels ?? ""));
  for (const [key, value] of Object.entries(own)) labels.set(key, value);
  labels.set("juju-application", application);
  const ready = splitItems(String(config.cloud ?? ""));
  const cloud = [...cloudLabels].find(([name]) => ready.includes(name));
  if (cloud) labels.set(cloudLabel, cloud[1]);
  else labels.delete(cloudLabel);
  return {
    labels,
    held: new Set(malformed.map((item) => item.split(/[=:]/)[0] ?? "").filter((key) => key !== cloudLabel)),
    warnings: malformed.map(
      (item) => `${application}: skipped the label ${JSON.stringify(item)}, which needs exactly one "="`,
    ),
  };
}

export const recordOf = (names: Iterable<string>): string => JSON.stringify([...new Set(names)].sort());

/**
 * The changes to a node's labels, in which a null removes its label. `record` lists the keys that Keelson owns
 * afterwards.
 */
export function labelChanges(
  present: ReadonlyMap<string, string>,
  owned: readonly string[],
  { labels, held }: WantedLabels,
): { changes: Map<string, string | null>; record: string } {
  const changes = new Map<string, string | null>([...labels].filter(([key, value]) => present.get(key) !== value));
  for (const key of [...owned, cloudLabel])
    if (present.has(key) && !labels.has(key) && !held.has(key)) changes.set(key, null);
  return { changes, record: recordOf([...labels.keys(), ...owned.filter((key) => held.has(key))]) };
}
