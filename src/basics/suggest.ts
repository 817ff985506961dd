import { distance } from "fastest-levenshtein";

const squash = (word: string): string => word.toLowerCase().replace(/[-_]/g, "");
const letters = (word: string): string => [...word].sort().join("");

/** The known word that `typed` most likely misspells, if any is close. */
export function closest(typed: string, known: readonly string[]): string | undefined {
  const word = squash(typed.slice(0, 80));
  const cost = (other: string): number => (letters(word) === letters(other) ? 0.5 : distance(word, other));
  const [best] = known.map((name) => ({ name, cost: cost(squash(name)) })).sort((a, b) => a.cost - b.cost);
  return best && best.cost <= Math.max(1, Math.floor(word.length / 3)) ? best.name : undefined;
}

/** A sentence that offers the likely fix, or else the choices. */
export function suggestion(typed: string, known: readonly string[]): string {
  const match = closest(typed, known);
  if (match) return `Did you mean "${match}"?`;
  if (known.length === 0) return "There are none.";
  return `Choose from: ${known.slice(0, 20).join(", ")}${known.length > 20 ? ", ..." : ""}.`;
}

/** User text, quoted, on one line and short enough for a message. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 77)}...` : text);
}
