/** What a cluster could leave behind on the machine that it ran on. */
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { succeed } from "./site.ts";

const attempt = (read) => {
  try {
    return read();
  } catch {
    return "";
  }
};

const processIds = () => readdirSync("/proc").filter((name) => /^\d+$/.test(name));

/** The first process of a PID namespace, such as `pid:[4026532300]`. `lsns` fails if any process ends while it looks. */
export const initOf = (namespace) =>
  processIds().find(
    (pid) =>
      attempt(() => readlinkSync(`/proc/${pid}/ns/pid`)) === namespace &&
      /^NSpid:.*\t1$/m.test(attempt(() => readFileSync(`/proc/${pid}/status`, "utf8"))),
  );

/** Every process that belongs to one of these clusters or to this home. */
export function processesOf(site, uuids) {
  const marks = [site.home, ...uuids.map((uuid) => `keelson-${uuid.slice(0, 8)}`)];
  return processIds()
    .map((pid) => {
      const [command, ...traces] = ["cmdline", "cgroup", "environ"].map((name) =>
        attempt(() => readFileSync(`/proc/${pid}/${name}`, "utf8")),
      );
      return {
        pid: Number(pid),
        command: command.replaceAll("\0", " "),
        traces: traces.join() + attempt(() => readlinkSync(`/proc/${pid}/cwd`)),
      };
    })
    .filter(({ command, traces }) => command && marks.some((mark) => (command + traces).includes(mark)));
}

export async function hostTraces(site, uuids = []) {
  const sysctls = [
    "net/ipv4/ip_forward",
    "vm/overcommit_memory",
    "kernel/panic",
    "kernel/panic_on_oops",
    "net/netfilter/nf_conntrack_max",
  ];
  const cgroups = (await succeed(["sh", "-c", "find /sys/fs/cgroup -name 'keelson-*' -prune || true"])).split("\n");
  return {
    processes: processesOf(site, uuids).map(({ command }) => command),
    mounts: readFileSync("/proc/self/mounts", "utf8"),
    cgroups: cgroups.filter((path) => uuids.some((uuid) => path.includes(uuid.slice(0, 8)))),
    links: await succeed(["ip", "-brief", "link"]),
    routes: await succeed(["ip", "route"]),
    rules: await succeed(["nft", "list", "ruleset"]),
    sysctls: sysctls.map((name) => attempt(() => readFileSync(`/proc/sys/${name}`, "utf8"))),
    disks: attempt(() => readdirSync(`${site.home}/clusters`).join()),
  };
}
