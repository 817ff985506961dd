import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { Artifacts, settingsFromEnvironment } from "../../artifacts/artifacts.ts";
import { hostArchitecture } from "../../artifacts/catalog.ts";
import { stageOperatorImages } from "../../charms/containerd/operator-images.ts";
import { agentArtifacts } from "../../host/paths.ts";
import { KeelsonError } from "../../model/errors.ts";
import { baseImage, operatorImage, parseRepository } from "../../model/operator-images.ts";
import type { FileSpec } from "../../sdk/host.ts";
import { writeAtomically } from "../../system/files.ts";
import { run } from "../../system/run.ts";
import { version } from "../../system/version.ts";
import { connectFor } from "../connect.ts";
import { fileError } from "../input-file.ts";
import { bundleDirectory } from "../installation.ts";
import { type Formatted, note, print } from "../output.ts";

const file = ({ path, content }: FileSpec): Promise<boolean> => writeAtomically(path, content, 0o644).then(() => true);

/** Builds the operator images here, under the names that the cluster's operators will ask for. */
export async function exportImages(cluster: string, directory: string, options: Formatted): Promise<void> {
  if (process.platform !== "linux")
    throw new KeelsonError("refused", "the images hold this machine's C library, so they need Linux");
  const { spec } = await (await connectFor(cluster)).client.call("Clusters.Export", { cluster });
  const repository = parseRepository(spec.operators?.imageRepository);
  const names = { operator: operatorImage(repository, version), base: baseImage(repository) };
  const artifacts = new Artifacts(settingsFromEnvironment(bundleDirectory));
  const effort = { signal: new AbortController().signal, report: note };
  const blobs = await artifacts.fetch(Object.values(agentArtifacts), hostArchitecture(), effort);
  const pathOf = (id: string): string => artifacts.blobs.pathOf(blobs.get(id)?.sha256 ?? "");
  const work = await mkdir(directory, { recursive: true })
    .then(() => mkdtemp(resolve(directory, ".building-")))
    .catch((error: unknown) => {
      throw fileError("write", directory, error);
    });
  const archive = join(directory, "keelson-operator.tar");
  try {
    const programs = { node: pathOf(agentArtifacts.runtime), agent: pathOf(agentArtifacts.bundle) };
    const members = await stageOperatorImages({ run, file }, work, { ...names, ...programs });
    await run(["tar", "--create", "--file=archive", ...members], { cwd: work });
    await rename(join(work, "archive"), archive);
  } finally {
    await rm(work, { recursive: true, force: true });
  }
  const images = Object.values(names);
  await print(options, { files: [archive], images }, () => `Wrote ${archive}, with ${images.join(" and ")}.`);
}
