import { createReadStream } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { writeAtomically } from "../../../system/files.ts";
import { run } from "../../../system/processes/run.ts";
import { connectFor } from "../../connect.ts";
import { type Consent, destinationOf, printWritten, writeOutput } from "../../output/file.ts";
import type { Formatted } from "../../output/output.ts";

export async function report(cluster: string, given: string | undefined, options: Formatted & Consent): Promise<void> {
  const file = given ?? `${cluster}-report-${new Date().toISOString().replace(/\D/g, "").slice(0, 14)}.tar.gz`;
  const destination = await destinationOf(file, options);
  const { files } = await (await connectFor(cluster)).client.call("Clusters.Report", { cluster });
  const names = Object.keys(files).filter((name) => /^(logs\/)?\w[\w.-]*$/.test(name));
  const work = await mkdtemp(join(tmpdir(), "keelson-report-"));
  try {
    for (const name of names) await writeAtomically(join(work, "report", name), files[name] ?? "", 0o644);
    await run(["tar", "-czf", "archive", "report"], { cwd: work });
    await writeOutput(destination, createReadStream(join(work, "archive")));
  } finally {
    await rm(work, { recursive: true, force: true });
  }
  await printWritten(
    destination,
    options,
    { name: cluster, file, files: names },
    (place) => `Wrote ${place}. It has names and addresses, and no secret that Keelson knows of.`,
  );
}
