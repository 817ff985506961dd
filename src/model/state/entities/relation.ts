/** These are relations and the data that goes over them. */

import type { Data, Life } from "./values.ts";

export type Role = "provider" | "requirer" | "peer";

export interface RelationEnd {
  readonly application: string;
  readonly endpoint: string;
  readonly role: Role;
  /** The other side may read these options of this application. */
  readonly shares: readonly string[];
  /** It cleans up after remote units, so their departures are kept until it acknowledges them. */
  readonly cleansUp: boolean;
}

export interface Relation {
  readonly id: string;
  readonly interface: string;
  /** With `container`, a unit meets only the units on its own machine. */
  readonly scope: "global" | "container";
  readonly life: Life;
  /** A relation has two ends, or one if it is between peers. */
  readonly ends: readonly RelationEnd[];
}

/** A bag holds relation data. Its owner is a unit or an application; with an `audience` only that remote unit reads it. */
export interface Bag {
  readonly relation: string;
  readonly owner: string;
  readonly audience?: string;
  readonly data: Data;
}

/** The record that a unit has left a relation is kept until the `observer` application acknowledges it. */
export interface Departure {
  readonly relation: string;
  readonly unit: string;
  readonly observer: string;
  readonly nodeName: string;
}

export const bagId = (relation: string, owner: string, audience = ""): string => `${relation}|${owner}|${audience}`;
export const departureId = (relation: string, unit: string): string => `${relation}|${unit}`;
