import type { Components } from "../../../releases/components.ts";
import { librariesOf } from "../../../releases/library-facts.ts";
import { packagedVersions } from "../../../releases/releases.ts";
import { installHint } from "../../distribution.ts";
import { isOlder, newerSystemHint } from "../../kernel.ts";
import { problem } from "../../preflight.ts";
import type { Finding } from "../../provider.ts";
import type { HostFacts } from "./facts.ts";

const packages: Readonly<Record<string, string>> = {
  "libstdc++.so.6": "libstdc++6",
  "libatomic.so.1": "libatomic1",
  "libseccomp.so.2": "libseccomp2",
};

/** Where programs come from packages, machines get the Node.js that runs Keelson, and that needs libatomic from 25 on. */
export function* libraryProblems(
  { glibc, libraries, family }: Pick<HostFacts, "glibc" | "libraries" | "family">,
  components: Components | undefined,
  ownNode = process.versions.node,
): Generator<Finding> {
  const needs = librariesOf(components);
  const isPackaged = components?.runc === packagedVersions.runc;
  if (!/^[\d.]+$/.test(glibc) || isOlder(glibc, needs.glibc)) {
    const message = `it has ${glibc ? `glibc ${glibc}` : "no glibc"}, and the cluster's programs need ${needs.glibc}`;
    const otherSource =
      "Use Debian 13, Ubuntu 24.04 or RHEL 10, or give Keelson upstream's programs with KEELSON_MIRROR.";
    const isForPackages = needs.glibc !== librariesOf().glibc;
    yield problem("libraries", "error", message, isForPackages ? otherSource : newerSystemHint);
  }
  const needed = isPackaged && !isOlder(ownNode, "25.0") ? [...needs.others, "libatomic.so.1"] : needs.others;
  const missing = needed.filter((name) => !libraries.includes(name));
  const names = missing.map((name) => packages[name] ?? name);
  if (missing.length > 0)
    yield problem("libraries", "error", `it lacks ${missing.join(", ")}`, installHint(family, names));
}
