/** Finds an engine's traits by its name. */
import type { Spec } from "../spec/spec.ts";
import type { EngineTraits } from "./engine-traits.ts";
import { kubernetesTraits } from "./kubernetes/traits.ts";
import { swarmTraits } from "./swarm/traits.ts";

export type EngineName = Spec["engine"];

const traits: Readonly<Record<EngineName, EngineTraits>> = { kubernetes: kubernetesTraits, swarm: swarmTraits };

export const engineTraits = (name: EngineName): EngineTraits => traits[name];

export const engineNames = Object.keys(traits) as readonly EngineName[];
