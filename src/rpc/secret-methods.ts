/** The methods for the secrets that users give to charms, and for looking at the charms' own. */
import * as z from "zod";
import type { Plan } from "../model/plan/plan.ts";
import type { Data, RotationPolicy } from "../model/state/entities.ts";
import { data, line, method, name } from "./method.ts";

/** Times are in ISO 8601. A secret that an earlier release stored lacks some. */
export interface SecretSummary {
  readonly id: string;
  readonly uri: string;
  /** This is an application or a unit, or null for a user's secret. */
  readonly owner: string | null;
  /** For a charm's secret, this is its owner's label. */
  readonly name: string | null;
  readonly description: string;
  readonly revision: number;
  readonly createdAt: string | null;
  readonly updatedAt: string | null;
  readonly rotation: RotationPolicy | null;
  readonly rotatesAt: string | null;
  readonly expiresAt: string | null;
  readonly autoPrune: boolean;
  readonly inFile: boolean;
  readonly grants: readonly { readonly reader: string; readonly relation: string | null }[];
  readonly revisions: readonly {
    readonly revision: number;
    readonly createdAt: string | null;
    readonly expiresAt: string | null;
  }[];
}

/** `secret` is a URI, an id, or the name of a user's secret. */
const one = { cluster: name, secret: name };
const fields = { description: line.optional(), autoPrune: z.boolean().optional() };
const applications = z.array(name).min(1).max(1000);
const revision = z.int().min(1).optional();

export const secretMethods = {
  "UserSecrets.List": method("read", { cluster: name }).returns<{ secrets: SecretSummary[] }>(),
  "UserSecrets.Show": method("read", one).returns<{ secret: SecretSummary }>(),
  "UserSecrets.Reveal": method("admin", { ...one, revision }).returns<{ content: Data }>(),
  "UserSecrets.Add": method("write", {
    cluster: name,
    name,
    content: data,
    ...fields,
    grants: z.array(name).max(1000).default([]),
  }).returns<Plan & { uri: string }>(),
  "UserSecrets.Update": method("write", {
    ...one,
    name: name.optional(),
    content: data.optional(),
    ...fields,
  }).returns<Plan>(),
  "UserSecrets.Grant": method("write", { ...one, applications }).returns<Plan>(),
  "UserSecrets.Revoke": method("write", { ...one, applications }).returns<Plan>(),
  "UserSecrets.Remove": method("write", {
    ...one,
    revision,
    dryRun: z.boolean().optional(),
    confirmed: z.array(line).max(10).optional(),
    expect: line.optional(),
  }).returns<Plan>(),
} as const;
