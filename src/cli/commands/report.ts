import { existsSync } from "node:fs";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { KeelsonError } from "../../model/errors.ts";
import { writeAtomically } from "../../system/files.ts";
import { run } from "../../system/run.ts";
import { connectFor } from "../connect.ts";
import { fileError } from "../input-file.ts";
import { type Formatted, print } from "../output.ts";

export async function report(cluster: string, given: string | undefined, options: Formatted): Promise<void> {
  const file = given ?? `${cluster}-report-${new Date().toISOString().replace(/\D/g, "").slice(0, 14)}.tar.gz`;
  if (existsSync(file)) throw new KeelsonError("refused", `${file} exists`, "Choose another name.");
  const { files } = await (await connectFor(cluster)).client.call("Clusters.Report", { cluster });
  const names = Object.keys(files).filter((name) => /^(logs\/)?\w[\w.-]*$/.test(name));
  const work = await mkdtemp(join(tmpdir(), "keelson-report-"));
  try {
    for (const name of names) await writeAtomically(join(work, "report", name), files[name] ?? "", 0o644);
    await run(["tar", "-czf", "archive", "report"], { cwd: work });
    await writeFile(file, await readFile(join(work, "archive")), { flag: "wx" }).catch((error: unknown) => {
      throw fileError("write", file, error);
    });
  } finally {
    await rm(work, { recursive: true, force: true });
  }
  await print(
    options,
    { name: cluster, file, files: names },
    () => `Wrote ${file}. It has names and addresses, and no secret that Keelson knows of.`,
  );
}
