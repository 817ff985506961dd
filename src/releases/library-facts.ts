/** What the programs that Keelson supplies need of a machine's own libraries. */
import type { Components } from "./components.ts";
import { packagedVersions } from "./releases.ts";

export interface Libraries {
  /** This is the oldest glibc that runs them all. */
  readonly glibc: string;
  /** These are the shared libraries that they need beyond glibc's. */
  readonly others: readonly string[];
}

/** Upstream's programs are static but for Node.js. Debian's are linked to its libraries, and its runc asks the most. */
export function librariesOf({ etcd, runc }: Partial<Components> = {}): Libraries {
  if (runc === packagedVersions.runc) return { glibc: "2.38", others: ["libstdc++.so.6", "libseccomp.so.2"] };
  return { glibc: etcd === packagedVersions.etcd ? "2.34" : "2.28", others: ["libstdc++.so.6"] };
}
