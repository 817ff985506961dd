import { buildProject } from "../mirror/programs.ts";
import { newestRelease } from "../support/releases.ts";
import { buildShell } from "./shell.ts";

/** Returns the paths of the suite's programs and of its images', by name. The first call needs an uplink. */
export async function conformancePrograms() {
  const { kubernetes, etcd } = newestRelease.upstream;
  return {
    ...(await buildProject("kubernetes", kubernetes)),
    ...(await buildProject("etcd", etcd)),
    ...(await buildProject("conformance", kubernetes)),
    sh: await buildShell(),
  };
}
