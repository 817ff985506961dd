/** The rules for a local cluster's mounts and ports that no single entry shows. */
import { quote } from "../../basics/suggest.ts";
import type { Spec, SpecProblem } from "../spec.ts";
import { mountsIn, overlap } from "./mounts.ts";
import { contend, describeListener, mostPorts, portsIn } from "./ports.ts";

const mostMounts = 100;

function* mountProblems(texts: readonly string[], { nodeGroups }: Spec): Generator<SpecProblem> {
  const mounts = mountsIn(texts);
  const files = Object.values(nodeGroups).flatMap((group) => Object.keys(group.files ?? {}));
  for (const [index, { target }] of mounts.entries()) {
    const path = ["provider", "mounts", index];
    // The inner one would need a mount point, and that would be made in the user's folder.
    const other = mounts.slice(0, index).find((earlier) => overlap(earlier.target, target));
    if (other) yield { path, message: `${quote(target)} overlaps the mount at ${quote(other.target)}. Move one.` };
    const file = files.find((each) => overlap(each, target));
    if (file) {
      const message = `a node group's file ${quote(file)} would be written into this folder. Move one of them.`;
      yield { path, message };
    }
  }
}

function* portProblems(texts: readonly string[]): Generator<SpecProblem> {
  const ports = portsIn(texts);
  for (const [index, port] of ports.entries()) {
    if (ports.slice(0, index).some((earlier) => contend(earlier, port)))
      yield { path: ["provider", "ports", index], message: `${describeListener(port)} is published twice.` };
  }
}

export function sharingProblems(spec: Spec): SpecProblem[] {
  if (spec.provider.type !== "local") return [];
  const { mounts = [], ports = [] } = spec.provider;
  const tooMany = (field: string, most: number): SpecProblem[] => [
    { path: ["provider", field], message: `may have at most ${most} entries.` },
  ];
  return [
    ...(mounts.length > mostMounts ? tooMany("mounts", mostMounts) : mountProblems(mounts, spec)),
    ...(ports.length > mostPorts ? tooMany("ports", mostPorts) : portProblems(ports)),
  ];
}
