/** The Node.js that runs this program, which machines get where the pinned one cannot be had. */

export interface Runtime {
  readonly execPath: string;
  readonly platform: string;
  readonly config: { readonly variables: object };
}

/** Returns why a copy of this Node.js would not run on another machine, if it would not. */
export function portabilityProblem({ execPath, platform, config }: Runtime): string | undefined {
  if (platform !== "linux") return "is not for Linux";
  if (/^(\/var\/lib\/snapd)?\/snap\//.test(execPath)) return "is a snap, which needs its own libraries";
  const isShared = Object.entries(config.variables).some(
    ([name, value]) => name.startsWith("node_shared") && String(value) === "true",
  );
  return isShared ? "is linked to this machine's libraries" : undefined;
}
