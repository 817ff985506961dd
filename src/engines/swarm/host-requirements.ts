import { giveBackAll } from "../../charms/machine/placed-files.ts";
import { dockerData, dockerSocket } from "../../charms/swarm/docker/charm.ts";
import { dropInDirectory, dropInPath } from "../../charms/swarm/docker/start-hook.ts";
import { apiPort, swarmPort } from "../../clients/docker/objects.ts";
import { execLinks, machinePaths } from "../../host/paths.ts";
import {
  containerModules,
  forwardingSysctls,
  type HostRequirements,
  killContainers,
  killLeftovers,
  type Port,
  packagedRuntimes,
} from "../../host/requirements.ts";
import type { NodeGroup, Spec } from "../../spec/spec.ts";

const managerPorts: readonly Port[] = [
  { number: apiPort, protocol: "tcp", openTo: "control-plane" },
  { number: swarmPort, protocol: "tcp", openTo: "nodes" },
];

/** The nodes gossip on 7946, and overlay networks use VXLAN. */
const nodePorts: readonly Port[] = [
  { number: 7946, protocol: "tcp", openTo: "nodes" },
  { number: 7946, protocol: "udp", openTo: "nodes" },
  { number: 4789, protocol: "udp", openTo: "nodes" },
];

/** An encrypted overlay network wraps its VXLAN in IPsec. */
const esp = 50;

export function hostRequirements(_: Spec, role: NodeGroup["role"]): HostRequirements {
  return {
    ports: role === "control-plane" ? [...managerPorts, ...nodePorts] : nodePorts,
    ipProtocols: [esp],
    kernel: { modules: [...containerModules, "vxlan", "xt_addrtype", "ip_vs"] },
    allowsSwap: true,
    services: ["docker"],
    displaces: packagedRuntimes,
    data: [],
    scratch: [
      machinePaths.jujuHome,
      ...execLinks,
      "/run/docker",
      "/run/containerd",
      dockerSocket,
      "/run/docker.pid",
      "/etc/docker/key.json",
      "/opt/containerd",
      dropInPath,
    ],
    shared: ["/var/lib/docker/network/files", "/var/lib/docker/network", "/var/lib/docker", dropInDirectory],
    links: ["docker0", "docker_gwbridge"],
    tables: [],
    routeProtocols: [],
    chains: "DOCKER",
    // Docker names the bridge of each local network after its id.
    rules: `-[io] (docker0|docker_gwbridge|br-${"[0-9a-f]".repeat(12)}) |--dport 4789 .*(-m u32|-m bpf)`,
    sysctls: forwardingSysctls,
    stop: [
      killContainers("/run/docker/runtime-runc/moby"),
      killLeftovers("docker"),
      "erase /run/docker/netns",
      // Docker puts these in its usual directory, whatever its data root.
      "rm -rf /var/lib/docker/network/files/lb_*",
      `for link in $(ls /sys/class/net | grep -E '^br-[0-9a-f]{12}$'); do if grep -qs "$link" ${dockerData}/network/files/local-kv.db; then ip link delete "$link"; fi; done`,
      "find /sys/fs/cgroup/docker /sys/fs/cgroup/*/docker -depth -type d -delete 2>/dev/null || true",
      giveBackAll(),
    ],
  };
}
