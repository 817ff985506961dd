import { invalid, type MagnumCall } from "./call.ts";

const mostInPage = 1000;

function compare(a: unknown, b: unknown): number {
  if (typeof a === "number" && typeof b === "number") return a - b;
  return String(a ?? "").localeCompare(String(b ?? ""), "en");
}

/** `items` come oldest first, which is the order of Magnum's `id`. With no limit it is all of them: clients do not ask for more. */
export function pageOf(
  { origin, path, query }: Pick<MagnumCall, "origin" | "path" | "query">,
  key: string,
  items: readonly { uuid: string }[],
): object {
  const limit = query.get("limit");
  const marker = query.get("marker");
  const field = query.get("sort_key") ?? "id";
  const direction = query.get("sort_dir") ?? "asc";
  if (limit !== null && !/^[1-9]\d{0,8}$/.test(limit)) throw invalid("limit must be a positive whole number.");
  if (direction !== "asc" && direction !== "desc") throw invalid("sort_dir must be asc or desc.");
  if (field !== "id" && items.some((item) => !Object.hasOwn(item, field)))
    throw invalid(`There is no sort_key ${field}.`);
  const sorted =
    field === "id" ? [...items] : items.toSorted((a, b) => compare(Reflect.get(a, field), Reflect.get(b, field)));
  if (direction === "desc") sorted.reverse();
  const start = marker === null ? 0 : sorted.findIndex(({ uuid }) => uuid === marker) + 1;
  if (marker !== null && start === 0) throw invalid(`The marker ${marker} is not in this list.`);
  const size = limit === null ? Number.POSITIVE_INFINITY : Math.min(mostInPage, Number(limit));
  const page = sorted.slice(start, start + size);
  const next = new URLSearchParams(query);
  next.set("marker", page.at(-1)?.uuid ?? "");
  return { [key]: page, ...(page.length === size && { next: `${origin}${path}?${next}` }) };
}
