/** Runs a command in namespaces of its own, so that whatever kills it takes its mounts and children too. */
export const contained = [
  "setpriv",
  "--pdeathsig=KILL",
  "unshare",
  "--mount",
  "--pid",
  "--fork",
  "--kill-child",
  "--mount-proc",
] as const;
