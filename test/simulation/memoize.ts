const mostRemembered = 2000;

/** The models read the same few texts at every tick. What `read` returns is shared, so nobody may change it. */
export function memoize<T>(read: (text: string) => T): (text: string) => T {
  const results = new Map<string, T>();
  return (text) => {
    if (results.size > mostRemembered) results.clear();
    if (!results.has(text)) results.set(text, read(text));
    return results.get(text);
  };
}

export const parseUrl = memoize((text) => {
  const { hostname, port, pathname, searchParams } = new URL(text);
  return { hostname, port, pathname, searchParams };
});

export const parseJson = memoize(JSON.parse);
