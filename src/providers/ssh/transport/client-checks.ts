import { existsSync } from "node:fs";
import { findProgram } from "../../../system/files.ts";
import { problem } from "../../preflight.ts";
import type { Finding } from "../../provider.ts";
import type { LoginFiles } from "../traits.ts";

/** What this machine lacks for logging in to machines with these settings. */
export function clientProblems({ identityFile, configFile }: LoginFiles = {}): Finding[] {
  if (!findProgram("ssh"))
    return [problem("ssh", "error", "ssh is not installed", "Install the OpenSSH client (openssh-client).")];
  return Object.entries({ identityFile, configFile })
    .filter(([, path]) => path && !existsSync(path))
    .map(([field, path]) =>
      problem(field, "invalid", `the provider's ${field}, ${path}, does not exist`, "Correct the path."),
    );
}
