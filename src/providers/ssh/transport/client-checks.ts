import { existsSync } from "node:fs";
import { sshLoginOf } from "../../../spec/provider.ts";
import type { Spec } from "../../../spec/spec.ts";
import { findProgram } from "../../../system/files.ts";
import { problem } from "../../preflight.ts";
import type { Finding } from "../../provider.ts";

/** What this machine lacks for logging in to a spec's machines. */
export function clientProblems(spec: Spec | undefined): Finding[] {
  if (!findProgram("ssh"))
    return [problem("ssh", "error", "ssh is not installed", "Install the OpenSSH client (openssh-client).")];
  const { identityFile, configFile } = (spec && sshLoginOf(spec.provider)) ?? {};
  return Object.entries({ identityFile, configFile })
    .filter(([, path]) => path && !existsSync(path))
    .map(([field, path]) =>
      problem(field, "invalid", `the provider's ${field}, ${path}, does not exist`, "Correct the path."),
    );
}
