import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { Artifacts, settingsFromEnvironment } from "../../../artifacts/artifacts.ts";
import { hostArchitecture } from "../../../artifacts/catalog.ts";
import { buildImages } from "../../../artifacts/image-builder.ts";
import { KeelsonError } from "../../../basics/errors.ts";
import { operatorImagesFrom } from "../../../charms/kubernetes/containerd/operator-images.ts";
import { agentArtifacts } from "../../../host/paths.ts";
import { baseImage, operatorImage, parseRepository } from "../../../spec/operator-images.ts";
import { isReference } from "../../../spec/policy/origins.ts";
import { run } from "../../../system/processes/run.ts";
import { version } from "../../../system/version.ts";
import { connectFor } from "../../connect.ts";
import { fileError } from "../../input/file.ts";
import { bundleDirectory } from "../../installation.ts";
import { type Consent, type Destination, destinationOf, printWritten, writeOutput } from "../../output/file.ts";
import { type Formatted, note } from "../../output/output.ts";

async function destinationIn(directory: string, consent: Consent): Promise<Destination> {
  if (directory === "-") return destinationOf(directory, consent);
  await mkdir(directory, { recursive: true }).catch((error: unknown) => {
    throw fileError("write", directory, error);
  });
  return destinationOf(join(directory, "keelson-operator.tar"), consent);
}

/** Builds the operator images here, under the names that the cluster's operators will ask for. */
export async function exportImages(cluster: string, directory: string, options: Formatted & Consent): Promise<void> {
  if (process.platform !== "linux")
    throw new KeelsonError("refused", "the images hold this machine's C library, so they need Linux");
  const { spec } = await (await connectFor(cluster)).client.call("Clusters.Export", { cluster });
  const setting = spec.operators?.imageRepository;
  if (isReference(setting) || isReference(Object(setting).repository)) {
    const hint = "Write its `repository` in the cluster file, and use references only for its login.";
    throw new KeelsonError("refused", "operators.imageRepository comes from a reference, so it is not given out", hint);
  }
  const destination = await destinationIn(directory, options);
  const repository = parseRepository(setting);
  const names = { operator: operatorImage(repository, version), base: baseImage(repository) };
  const artifacts = new Artifacts(settingsFromEnvironment(bundleDirectory));
  const progress = { signal: new AbortController().signal, report: note };
  const blobs = await artifacts.fetch(Object.values(agentArtifacts), hostArchitecture(), progress);
  const pathOf = (id: string): string => artifacts.blobs.pathOf(blobs.get(id)?.sha256 ?? "");
  const programs = { node: pathOf(agentArtifacts.runtime), agent: pathOf(agentArtifacts.bundle) };
  await writeOutput(destination, await buildImages(await operatorImagesFrom({ run }, programs, names)));
  const images = Object.values(names);
  await printWritten(
    destination,
    options,
    { files: [destination.file], images },
    (place) => `Wrote ${place}, with ${images.join(" and ")}.`,
  );
}
