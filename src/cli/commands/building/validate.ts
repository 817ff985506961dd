import { plural } from "../../../basics/names.ts";
import { withReferences } from "../../../spec/policy/origins.ts";
import { machineCount } from "../../../spec/rules.ts";
import { readClusterFile } from "../../input/cluster-file.ts";
import { type Formatted, print } from "../../output/output.ts";
import { engineIn } from "../../output/render.ts";

export async function validate(file: string, options: Formatted): Promise<void> {
  const read = await readClusterFile(file);
  const { spec } = read;
  if (spec.charts || spec.manifests) (await import("../../contents/local-contents.ts")).readLocalContents(read);
  const machines = plural(machineCount(Object.entries(spec.nodeGroups)), "machine");
  await print(
    options,
    withReferences(spec),
    () => `${file} is valid: ${spec.name}, ${engineIn(spec)} on ${machines} (${spec.provider.type}).`,
  );
}
