/** The OCI configuration of a local machine. It guards the machine outside against accidents, not against attacks. */
import { machinePaths, searchPath } from "../../host/paths.ts";
import type { Mount } from "../../spec/sharing/mounts.ts";
import { cgroupPathOf } from "./cgroups.ts";

/** The kubelet insists on these, and they belong to the machine outside. It is shown files that hold them already. */
const kubeletSysctls = {
  "vm/overcommit_memory": 1,
  "vm/panic_on_oom": 0,
  "kernel/panic": 10,
  "kernel/panic_on_oops": 1,
  "kernel/keys/root_maxkeys": 1_000_000,
  "kernel/keys/root_maxbytes": 25_000_000,
};

/** Only the network's sysctls, which are the machine's own, stay writable. */
const init = [
  "set -e",
  "mount --bind /proc/sys /proc/sys",
  "mount --bind /proc/sys/net /proc/sys/net",
  "mount -o remount,bind,ro /proc/sys",
  "mkdir /run/sysctl",
  ...Object.entries(kubeletSysctls).map(([name, value], index) => {
    const standIn = `/run/sysctl/${index}`;
    return `if [ -e /proc/sys/${name} ]; then echo ${value} >${standIn}; mount --bind ${standIn} /proc/sys/${name}; fi`;
  }),
  "ln -s /dev/null /dev/kmsg",
  "mount --make-rshared /",
  "exec /lib/systemd/systemd --unit=multi-user.target",
].join("\n");

/** SYS_TIME, SYS_MODULE, SYS_BOOT, SYS_RAWIO and SYSLOG are left out, since they act on the machine outside. */
const capabilities = [
  "CHOWN",
  "DAC_OVERRIDE",
  "FOWNER",
  "FSETID",
  "KILL",
  "SETGID",
  "SETUID",
  "SETPCAP",
  "SETFCAP",
  "MKNOD",
  "AUDIT_WRITE",
  "NET_BIND_SERVICE",
  "NET_ADMIN",
  "NET_RAW",
  "IPC_LOCK",
  "IPC_OWNER",
  "SYS_CHROOT",
  "SYS_PTRACE",
  "SYS_ADMIN",
  "SYS_NICE",
].map((name) => `CAP_${name}`);

/** An overlay cannot hold another's upper layer, so these are plain directories beside it. */
export const plainDirectories = {
  runtime: machinePaths.runtimeData,
  kubelet: "/var/lib/kubelet",
  etcd: "/var/lib/etcd",
} as const;

/**
 * A user's folder is bound only in the machine's own mount namespace. So nothing that removes a machine's directory can
 * reach it. The bind is not recursive, since what is mounted inside the folder would stay writable.
 */
const bindOf = ({ source, target, isReadOnly }: Mount): object => ({
  destination: target,
  type: "bind",
  source,
  options: ["bind", "rprivate", isReadOnly ? "ro" : "rw"],
});

/** A control plane keeps the kernel's default of 1024, so that busy workers do not starve what they all wait for. */
const workerShares = 256;

export interface MachineSettings {
  readonly hostname: string;
  /** This is the directory of the cache's programs. */
  readonly blobs: string;
  readonly mounts?: readonly Mount[];
  readonly isWorker?: boolean;
}

export function runtimeConfig(id: string, { hostname, blobs, mounts = [], isWorker }: MachineSettings): object {
  const safe = ["nosuid", "noexec", "nodev"];
  return {
    ociVersion: "1.0.2",
    hostname,
    root: { path: "root" },
    process: {
      user: { uid: 0, gid: 0, umask: 0o022 },
      cwd: "/",
      args: ["/bin/sh", "-c", init],
      env: ["container=keelson", `PATH=${searchPath}`, "HOME=/root", "LANG=C.UTF-8"],
      capabilities: { bounding: capabilities, effective: capabilities, permitted: capabilities },
    },
    mounts: [
      { destination: "/proc", type: "proc", source: "proc", options: safe },
      { destination: "/dev", type: "tmpfs", source: "tmpfs", options: ["nosuid", "mode=755", "size=65536k"] },
      {
        destination: "/dev/pts",
        type: "devpts",
        source: "devpts",
        options: ["nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620", "gid=5"],
      },
      { destination: "/dev/shm", type: "tmpfs", source: "shm", options: ["nosuid", "nodev", "mode=1777"] },
      { destination: "/dev/mqueue", type: "mqueue", source: "mqueue", options: safe },
      { destination: "/run", type: "tmpfs", source: "tmpfs", options: ["nosuid", "nodev", "mode=755"] },
      { destination: "/sys", type: "sysfs", source: "sysfs", options: [...safe, "ro"] },
      { destination: "/sys/fs/cgroup", type: "cgroup", source: "cgroup", options: [...safe, "rw"] },
      { destination: machinePaths.sharedBlobs, type: "bind", source: blobs, options: ["bind", "ro"] },
      ...Object.entries(plainDirectories).map(([source, destination]) => ({
        destination,
        type: "bind",
        source,
        options: ["bind", "rw"],
      })),
      ...mounts.map(bindOf),
    ],
    linux: {
      namespaces: ["pid", "ipc", "uts", "mount", "cgroup", "network"].map((type) => ({ type })),
      cgroupsPath: cgroupPathOf(id),
      rootfsPropagation: "rprivate",
      // Docker grants the console to each of its containers, and cannot grant what the machine lacks.
      resources: {
        cpu: isWorker ? { shares: workerShares } : undefined,
        devices: [
          { allow: false, access: "rwm" },
          { allow: true, type: "c", major: 5, minor: 1, access: "rwm" },
        ],
      },
      maskedPaths: ["/proc/kcore", "/proc/kmsg", "/sys/firmware"],
      readonlyPaths: ["/proc/sysrq-trigger", "/proc/irq", "/proc/bus"],
    },
  };
}
