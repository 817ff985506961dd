/** What users' charms keep in the store, as a backup holds it: secrets, leader settings and peer data. */

import * as z from "zod";
import { byName } from "../../basics/names.ts";
import { relationKey } from "../plan/topology.ts";
import { userSecretNamed, usersOwner } from "../secrets/identity.ts";
import { type Bag, bagId, type Relation, rotationPolicies } from "../state/entities.ts";
import type { Draft, State } from "../state/state.ts";
import { restoreStores, savedStoresOf, savedStoresSchema } from "./stores.ts";

const data = z.record(z.string(), z.string());
const times = z.record(z.string(), z.number());

export const applicationDataSchema = z.object({
  applications: z.record(
    z.string(),
    z.object({ units: z.array(z.string()), nextUnit: z.int(), leader: z.string().optional(), settings: data }),
  ),
  /** This gives each relation's id by its ends. */
  relations: data,
  nextRelation: z.int(),
  secrets: z.record(
    z.string(),
    z.object({
      owner: z.string(),
      label: z.string().optional(),
      description: z.string().optional(),
      revision: z.int(),
      contents: z.record(z.string(), data),
      grants: data,
      expiries: times.optional(),
      rotation: z.enum(rotationPolicies).optional(),
      rotatesAt: z.number().optional(),
      createdAt: z.number().optional(),
      updatedAt: z.number().optional(),
      revisedAt: times.optional(),
      autoPrune: z.boolean().optional(),
      inFile: z.boolean().optional(),
    }),
  ),
  stores: savedStoresSchema.optional(),
  peerData: z.array(z.object({ relation: z.string(), owner: z.string(), audience: z.string().optional(), data })),
});

export type ApplicationData = z.output<typeof applicationDataSchema>;

/** These say where a unit was, and a restored unit is somewhere else. */
const addressKeys = ["private-address", "ingress-address", "egress-subnets"];

const applicationOf = (party: string): string => party.split("/")[0] ?? "";
const isPeerRelation = (relation: Relation | undefined): boolean => relation?.ends.length === 1;
const unitNames = (state: State, application: string): string[] =>
  state
    .unitsOf(application)
    .filter(({ life }) => life === "alive")
    .map(({ name }) => name)
    .sort(byName);

function withoutAddresses(bag: Bag): Bag {
  if (!bag.owner.includes("/")) return bag;
  return { ...bag, data: Object.fromEntries(Object.entries(bag.data).filter(([key]) => !addressKeys.includes(key))) };
}

export function applicationDataOf(state: State): ApplicationData {
  const { sequences } = state.cluster;
  const own = state.all("application").filter(({ guest, life }) => guest && life === "alive");
  const isOwn = (party: string): boolean => own.some(({ name }) => name === applicationOf(party));
  const applications = own.map(({ name }) => [
    name,
    {
      units: unitNames(state, name),
      nextUnit: sequences[`unit:${name}`] ?? 0,
      leader: state.get("lease", name)?.holder,
      settings: state.get("settings", name)?.data ?? {},
    },
  ]);
  const relations = state.all("relation").filter(({ life }) => life === "alive");
  // A restored unit has read nothing, so it stays on no revision.
  const secrets = state
    .entries("secret")
    .filter(([, { owner }]) => owner === usersOwner || isOwn(owner))
    .map(([id, { readers: _, ...secret }]) => [id, secret]);
  return {
    applications: Object.fromEntries(applications),
    relations: Object.fromEntries(relations.map((relation) => [relationKey(relation), relation.id])),
    nextRelation: sequences.relation ?? 0,
    secrets: Object.fromEntries(secrets),
    stores: savedStoresOf(state),
    peerData: state
      .all("bag")
      .filter(({ owner, relation }) => isOwn(owner) && isPeerRelation(state.get("relation", relation)))
      .map(withoutAddresses)
      .filter((bag) => Object.keys(bag.data).length > 0),
  };
}

function resumeSequence(draft: Draft, sequence: string, next: number): void {
  draft.update("cluster", "", { sequences: { ...draft.cluster.sequences, [sequence]: next } });
}

function renumberRelations(draft: Draft, saved: ApplicationData): void {
  const planned = draft.all("relation");
  const ids = new Map(Object.entries(saved.relations));
  resumeSequence(draft, "relation", saved.nextRelation);
  for (const { id } of planned) draft.delete("relation", id);
  for (const relation of planned) {
    const id = ids.get(relationKey(relation)) ?? String(draft.next("relation"));
    draft.put("relation", id, { ...relation, id });
  }
}

function renumberUnits(draft: Draft, saved: ApplicationData): void {
  const names = new Map<string, string>();
  for (const [application, { units, nextUnit }] of Object.entries(saved.applications)) {
    resumeSequence(draft, `unit:${application}`, nextUnit);
    for (const [index, planned] of unitNames(draft, application).entries())
      names.set(planned, units[index] ?? `${application}/${draft.next(`unit:${application}`)}`);
  }
  const affected = draft.all("unit").filter(({ name, principal = "" }) => names.has(name) || names.has(principal));
  for (const { name } of affected) draft.delete("unit", name);
  for (const unit of affected) {
    const name = names.get(unit.name) ?? unit.name;
    draft.put("unit", name, { ...unit, name, principal: names.get(unit.principal ?? "") ?? unit.principal });
  }
}

/** The plan has given the cluster file's secrets new ids, and charms may have kept the old. */
function restoreUserSecrets(draft: Draft, saved: ApplicationData): void {
  for (const [id, secret] of Object.entries(saved.secrets)) {
    if (secret.owner !== usersOwner) continue;
    const [planned] = (secret.label && userSecretNamed(draft, secret.label)) || [];
    if (planned) draft.delete("secret", planned);
    const grants = Object.entries(secret.grants).filter(([reader]) => draft.get("application", reader));
    draft.put("secret", id, { ...secret, grants: Object.fromEntries(grants) });
  }
}

/**
 * Puts the data into a cluster that has only just been planned, so it is there before any hook runs. Units and relations
 * take the numbers that they had, since charms write those into their data and their secrets' labels.
 */
export function restoreApplicationData(draft: Draft, saved: ApplicationData): void {
  restoreUserSecrets(draft, saved);
  if (Object.keys(saved.applications).length === 0) return;
  renumberRelations(draft, saved);
  renumberUnits(draft, saved);
  restoreStores(draft, saved.stores);
  const exists = (party: string): boolean =>
    draft.get(party.includes("/") ? "unit" : "application", party) !== undefined;
  for (const [name, { units, leader = "", settings }] of Object.entries(saved.applications)) {
    if (!exists(name)) continue;
    const holder = draft.get("unit", leader)?.name ?? unitNames(draft, name)[0];
    if (holder) draft.update("lease", name, { holder });
    if (Object.keys(settings).length > 0) draft.put("settings", name, { data: settings });
    for (const unit of units.filter((each) => !exists(each)))
      draft.record(
        name,
        `has no machine for ${unit}, so that unit's own secrets and peer data are left out`,
        "warning",
      );
  }
  for (const [id, secret] of Object.entries(saved.secrets)) if (exists(secret.owner)) draft.put("secret", id, secret);
  for (const bag of saved.peerData) {
    const { relation, owner, audience } = bag;
    if (draft.get("relation", relation) && exists(owner) && exists(audience ?? owner))
      draft.put("bag", bagId(relation, owner, audience), bag);
  }
}
