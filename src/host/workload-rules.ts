import type { WorkloadSpec } from "../sdk/workload.ts";

const label = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;
/** With no hyphen, so that a claim's name, `<store>-<application>-<n>`, can be no other application's. */
export const storeName = /^[a-z][a-z0-9]{0,19}$/;

function* problemsOf({ containers, storage = {}, scale = 0 }: WorkloadSpec): Generator<string> {
  if (Object.keys(containers).length === 0) yield "it has no container";
  if (!Number.isInteger(scale) || scale < 0) yield "its scale is not a whole number";
  for (const name of Object.keys(storage))
    if (!storeName.test(name)) yield `the store "${name}" needs a name of up to 20 lower-case letters and digits`;
  for (const [name, { ports = {}, files = {}, mounts = {}, readyPath }] of Object.entries(containers)) {
    if (!label.test(name)) yield `the container "${name}" needs a name of lower-case letters, digits and hyphens`;
    if (readyPath && Object.keys(ports).length === 0) yield `${name} has a readyPath and no port`;
    for (const [port, number] of Object.entries(ports)) {
      if (!label.test(port) || port.length > 15)
        yield `the port "${port}" needs a lower-case name of up to 15 characters`;
      if (!Number.isInteger(number) || number < 1 || number > 65_535) yield `the port ${port} is not from 1 to 65535`;
    }
    for (const path of [...Object.keys(files), ...Object.values(mounts)])
      if (!path.startsWith("/")) yield `"${path}" is not an absolute path`;
    for (const store of Object.keys(mounts))
      if (!Object.hasOwn(storage, store)) yield `${name} mounts "${store}", which is not in its storage`;
  }
}

/** Refuses a workload that Kubernetes would refuse. An operator and a charm's tests make the same check. */
export function checkWorkload(spec: WorkloadSpec): void {
  const [problem] = problemsOf(spec);
  if (problem) throw new Error(`the workload is not valid: ${problem}`);
}
