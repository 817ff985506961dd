/** Reads a cluster's record of its components. */
import type { Components } from "../../releases/components.ts";
import type { Cluster, ComponentRecord } from "./entities.ts";

/** Returns the components that `up` last showed, which the cluster runs once it has taken every step. */
export const wantedOf = ({ running, ahead }: ComponentRecord): Components => ahead.at(-1) ?? running;

export const isUpgrading = ({ components }: Cluster): boolean =>
  !!components && (components.previous !== undefined || components.ahead.length > 0);
