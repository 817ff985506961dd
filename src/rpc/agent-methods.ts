/** The methods that the agents of machines and of operator pods call. */

import * as z from "zod";
import type { Patch } from "../basics/merge-patch.ts";
import { holdingKinds, mostHoldings } from "../model/safety.ts";
import { actionStates, rotationPolicies, statusKinds } from "../model/state/entities.ts";
import { installationHealths, installationKinds } from "../model/state/installations.ts";
import type { UnitStatuses } from "../model/views/view.ts";
import { data, line, method, name } from "./method.ts";

export interface ViewDelta {
  readonly serial: number;
  /** Whether the patch is against an empty view. */
  readonly whole: boolean;
  readonly patch: Patch;
  /** Whether the agent should run every unit, changed or not. */
  readonly recheck: boolean;
  /** The agent is to ping this often, if not at the usual interval. */
  readonly heartbeat?: number;
}

const lines = z.array(line).max(200);
const time = z.int().min(-8e15).max(8e15);
const secret = z.object({
  owner: name,
  label: line.optional(),
  description: line.optional(),
  revision: z.int().min(1),
  contents: z.record(name, data),
  grants: data,
  expiries: z.record(name, time).optional(),
  rotation: z.enum(rotationPolicies).optional(),
  rotatesAt: time.optional(),
});
const action = z.object({
  id: name,
  state: z.enum(actionStates),
  results: z
    .string()
    .max(1024 * 1024)
    .optional(),
  message: line.optional(),
  log: lines.optional(),
});

const storeIds = z.array(name).max(mostHoldings);
const holdings = z
  .array(
    z.object({
      kind: z.enum(holdingKinds),
      name: z.string().max(320),
      node: z.string().max(256),
      application: name.optional(),
    }),
  )
  .max(mostHoldings);
const installation = z.object({
  kind: z.enum(installationKinds),
  name,
  health: z.enum(installationHealths),
  message: line,
  addresses: lines,
  namespace: name.optional(),
  version: line.optional(),
  revision: z.int().optional(),
  holds: z.array(line).max(2000).optional(),
});
const survey = z.object({
  quorum: z
    .array(z.object({ node: z.string().max(256), healthy: z.boolean() }))
    .max(100)
    .optional(),
  nodes: z.record(name, z.boolean()).optional(),
  holdings: holdings.optional(),
});

export const agentMethods = {
  /** Waits until the view differs from the one numbered `serial`. Any other number than the last sent gets it whole. */
  "MachineAgent.Next": method("agent", { serial: z.int() }).returns<ViewDelta>(),
  /**
   * Says that every unit has run against the view numbered `serial`, except the users' units in `busy`. With `isAhead`
   * none has or will, as the machine has seen a higher watermark.
   */
  "MachineAgent.Idle": method("agent", {
    serial: z.int(),
    busy: z.array(name).max(1000).default([]),
    isAhead: z.boolean().optional(),
  }).returns(),
  /** Says which operating system the machine runs. */
  "MachineAgent.Describe": method("agent", { system: z.object({ name, version: z.string().max(256) }) }).returns(),
  /** Returns the number of the first view that shows the commit. */
  "MachineAgent.Commit": method("agent", {
    unit: name,
    term: z.int().optional(),
    relations: z
      .record(
        name,
        z.object({
          unit: data.optional(),
          application: data.optional(),
          addressed: z.record(name, data).optional(),
          acknowledged: z.array(name).optional(),
        }),
      )
      .optional(),
    settings: data.optional(),
    secrets: z.array(z.object({ id: z.string().regex(/^[a-z0-9]{20}$/), secret: secret.optional() })).optional(),
    tracked: z.record(name, z.int().min(1)).optional(),
    action: action.optional(),
    wantsReboot: z.boolean().optional(),
    status: z
      .object({
        kind: z.enum(statusKinds),
        message: line,
        on: name.optional(),
        hint: line.optional(),
        detail: lines.optional(),
        since: z.int().min(0).max(8e15).optional(),
      })
      .optional(),
    applicationStatus: z.object({ kind: z.enum(statusKinds), message: line }).optional(),
    flags: lines.optional(),
    warnings: lines.optional(),
    services: z
      .array(z.string().regex(/^[a-z][a-z0-9-]{0,99}$/))
      .max(200)
      .optional(),
    healthy: z.boolean().optional(),
    wantsPermit: z.boolean().optional(),
    holdings: holdings.optional(),
    installations: z.array(installation).max(500).optional(),
    boot: z.object({ serial: z.int(), id: z.string().max(100) }).optional(),
    stores: z
      .object({
        present: storeIds.optional(),
        lost: storeIds.optional(),
        detached: storeIds.optional(),
        totals: z.record(name, z.int().min(1)).optional(),
      })
      .optional(),
    events: lines.optional(),
  }).returns<{ serial: number }>(),
  /** Says that the machine has erased these stores, as its view told it to. */
  "MachineAgent.Erased": method("agent", { stores: storeIds }).returns(),
  /** Says how a command stands that runs outside any unit's context. */
  "MachineAgent.ReportCommand": method("agent", { action }).returns(),
  /** Returns the statuses of a unit's fellows, and of the units that it is related to. */
  "MachineAgent.Statuses": method("agent", { unit: name }).returns<{ statuses: UnitStatuses }>(),
  /** Answers the request for a survey that is numbered `serial`, if any is, and waits for the next request. */
  "MachineAgent.Survey": method("agent", { serial: z.int(), survey: survey.optional() }).returns<{
    serial: number;
  }>(),
  "MachineAgent.Sign": method("agent", { unit: name, profile: name, publicKey: line }).returns<{
    certificate: string;
    ca: string;
  }>(),
} as const;
