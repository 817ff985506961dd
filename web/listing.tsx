import { type ReactNode, useState } from "react";

interface Props<T> {
  readonly noun: string;
  readonly headings: readonly string[];
  readonly items: readonly T[];
  /** This many items are shown at first. */
  readonly page: number;
  textOf(item: T): string;
  row(item: T): ReactNode;
}

/** A table that stays short and quick, however many items it has. */
export function Listing<T>({ noun, headings, items, page, textOf, row }: Props<T>): ReactNode {
  const [filter, setFilter] = useState("");
  const [shown, setShown] = useState(page);
  const found = filter ? items.filter((item) => textOf(item).toLowerCase().includes(filter.toLowerCase())) : items;
  return (
    <div className="listing">
      {(items.length > page || filter) && (
        <input
          type="search"
          aria-label={`Filter ${noun}`}
          placeholder={`Filter ${items.length} ${noun}`}
          value={filter}
          onChange={({ target }) => setFilter(target.value)}
        />
      )}
      {found.length === 0 && (
        <p className="quiet">{filter ? `No ${noun} match “${filter}”.` : `There are no ${noun}.`}</p>
      )}
      <table hidden={found.length === 0}>
        <thead>
          <tr>
            {headings.map((heading) => (
              <th key={heading} scope="col">
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{found.slice(0, shown).map(row)}</tbody>
      </table>
      {found.length > shown && (
        <button type="button" onClick={() => setShown(shown + 100)}>
          Show more of {found.length}
        </button>
      )}
    </div>
  );
}
