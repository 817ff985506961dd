import { copyFile } from "node:fs/promises";
import { dirname } from "node:path";
import { hostArchitecture } from "../../src/artifacts/catalog.ts";
import { fromCondaForge } from "../../src/artifacts/packages/conda-forge.ts";
import { findProgram } from "../../src/system/files.ts";
import { makeOnce } from "./make-once.ts";
import { programPath } from "./places.ts";

/** conda-forge's build is one static program, as upstream's is. */
export async function obtainHelm(version) {
  await makeOnce(programPath("helm", version), async (output) => {
    console.error(`setup: downloading Helm ${version}`);
    const program = { id: `helm@${version}`, name: "helm", version, condaPackage: "kubernetes-helm" };
    await fromCondaForge(findProgram("micromamba"), [program], {
      architecture: hostArchitecture(),
      work: dirname(output),
      progress: { signal: new AbortController().signal, report: () => undefined },
      keep: (_, path) => copyFile(path, output),
    });
  });
}
