/** The charms that the agent has built in. It imports no engine, so that the agent's bundle holds only the charms. */
import { docker } from "../charms/swarm/docker/charm.ts";
import { swarmManager } from "../charms/swarm/manager/charm.ts";
import { swarmWorker } from "../charms/swarm/worker/charm.ts";
import type { Charm } from "../sdk/index.ts";
import { kubernetesCharms } from "./kubernetes/charms.ts";

const all: readonly Charm[] = [...kubernetesCharms, docker, swarmManager, swarmWorker];

export const builtInCharms: ReadonlyMap<string, Charm> = new Map(all.map((charm) => [charm.name, charm]));
