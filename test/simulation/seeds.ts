import { simulate } from "./scenario.ts";
import { simulateSwarm } from "./swarm/scenario.ts";

/** `SEEDS=1000` means that many, and `SEEDS=17-17` only that one. */
export function seedsWanted(fallback: number): number[] {
  const text = process.env.SEEDS ?? `${fallback}`;
  const [first, last] = text.includes("-") ? text.split("-").map(Number) : [1, Number(text)];
  if (!(first >= 1 && last >= first)) throw new Error(`SEEDS must be like 1000 or 17-20, and is "${text}"`);
  return Array.from({ length: last - first + 1 }, (_, index) => first + index);
}

export const isSwarm = (seed: number) => seed % 4 === 0;

export const simulateEither = (seed: number, plant?) => (isSwarm(seed) ? simulateSwarm : simulate)(seed, plant);
