/** An action may return its exit code. */
type Action = (...args: never[]) => Promise<unknown>;

export function lazily<Name extends string>(
  load: () => Promise<Record<NoInfer<Name>, Action>>,
  name: Name,
): (...args: unknown[]) => Promise<void> {
  return async (...args) => {
    const result = await (await load())[name](...(args as never[]));
    if (typeof result === "number") process.exitCode = result;
  };
}
