import { expect } from "vitest";
import { serverPodSpec } from "../../support/cluster.ts";

const mebibyte = 2 ** 20;

export function limitedPod(name, node) {
  const spec = serverPodSpec({ nodeSelector: { "kubernetes.io/hostname": node } });
  spec.containers[0].resources = { limits: { memory: "48Mi", cpu: "200m" } };
  return { apiVersion: "v1", kind: "Pod", metadata: { name }, spec };
}

/** Finds the running pod's cgroups from outside it, under the names that systemd's driver gives them. Returns the container's. */
export async function expectLimitsInCgroup(guest, { metadata, status }) {
  const slice = `kubepods-pod${metadata.uid.replaceAll("-", "_")}.slice`;
  const scope = `cri-containerd-${status.containerStatuses[0].containerID.replace("containerd://", "")}.scope`;
  const cgroup = await guest.sh(`find /sys/fs/cgroup -path '*/kubepods.slice/${slice}/${scope}'`);
  expect(cgroup).toMatch(/^\S+\.scope$/);
  const limits = await guest.sh(`cd ${cgroup}; stat --file-system --format=%T .; cat memory.max ../memory.max cpu.max`);
  expect(limits.split("\n")).toEqual(["cgroup2fs", `${48 * mebibyte}`, `${48 * mebibyte}`, "20000 100000"]);
  return cgroup;
}

/** A pod that doubles a string until the kernel ends it. */
export function greedyPod(name, node) {
  const pod = limitedPod(name, node);
  pod.spec.restartPolicy = "Never";
  pod.spec.containers[0].readinessProbe = undefined;
  pod.spec.containers[0].command = ["sh", "-c", 'sleep 5; text=x; while :; do text="$text$text"; done'];
  return pod;
}
