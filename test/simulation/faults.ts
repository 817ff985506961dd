/** The same numbers, from 0 to 1, for the same seed. */
export function seeded(seed: number) {
  let state = Math.imul(seed + 1, 0x9e3779b1) >>> 0 || 1;
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
}

export const chooserOf = (random) => (items) => items[Math.floor(random() * items.length)];

const rates = { crash: 0.02, drop: 0.004, repeat: 0.02, delay: 0.02 };

/** Decides when something goes wrong. There is a budget, so that every run ends in calm. */
export class Faults {
  budget = 0;
  readonly struck = { crash: 0, drop: 0, repeat: 0, delay: 0 };

  constructor(private readonly random: () => number) {}

  strikes(kind: keyof typeof rates, weight = 1) {
    if (this.budget <= 0 || this.random() >= rates[kind] * weight) return false;
    this.budget -= kind === "crash" || kind === "drop" ? 1 : 0.1;
    this.struck[kind]++;
    return true;
  }
}
