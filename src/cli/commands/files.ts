/** Commands that need a file and no controller. */
import { writeFile } from "node:fs/promises";
import { checkWithEngine, engineOf } from "../../engines/index.ts";
import { parseClusterFile, toYaml } from "../../model/cluster-file.ts";
import { KeelsonError } from "../../model/errors.ts";
import { clusterFileSchema } from "../../model/json-schema.ts";
import { plural } from "../../model/names.ts";
import { machineCount } from "../../model/spec-rules.ts";
import { fileError } from "../input-file.ts";
import { type Formatted, print } from "../output.ts";
import { readSpec } from "../read-spec.ts";

function starter(name: string): string {
  return `apiVersion: keelson/v1
name: ${toYaml(name).trim()}
engine: kubernetes
provider: local        # machines are containers on this one
nodeGroups:
  control:
    role: control-plane
    count: 1           # 3 survives the loss of one
  workers:
    role: worker
    count: 2
    # labels: {tier: web}
    # taints: ["dedicated=web:NoSchedule"]
network:
  cni: bridge          # or vxlan, or none to bring your own
`;
}

/** It never overwrites. `-` prints the file. */
export async function init(target: string, options: Formatted & { name: string }): Promise<void> {
  const text = starter(options.name);
  let spec: unknown;
  try {
    spec = parseClusterFile(Buffer.from(text), "", checkWithEngine);
  } catch {
    throw new KeelsonError(
      "invalid",
      `${JSON.stringify(options.name)} is not a valid cluster name`,
      "Use up to 50 lower-case letters, digits and hyphens.",
    );
  }
  if (target === "-") return print(options, spec, () => text);
  await writeFile(target, text, { flag: "wx" }).catch((error: unknown) => {
    throw fileError("write", target, error);
  });
  await print(options, { file: target }, () => `Wrote ${target}.  Next: keelson up ${target}`);
}

export async function validate(file: string, options: Formatted): Promise<void> {
  const spec = await readSpec(file);
  const version = engineOf(spec).resolveVersion(spec.version);
  const machines = plural(machineCount(Object.entries(spec.nodeGroups)), "machine");
  await print(
    options,
    spec,
    () => `${file} is valid: ${spec.name}, ${spec.engine} ${version} on ${machines} (${spec.provider.type}).`,
  );
}

export function schema(): Promise<void> {
  return print({ format: "json" }, clusterFileSchema(), () => "");
}
