/** The service that moves the API's address among the control planes. It needs no agent, and no API server to elect. */
import { floatingLabel, type ServiceSpec } from "../../../sdk/index.ts";
import { readinessPort } from "../control-plane/services/api-server.ts";

export const serviceName = "keelson-api-address";
export const directory = "/etc/keelson/api-address";
export const configPath = `${directory}/keepalived.conf`;
const checkPath = `${directory}/check`;

export interface Placement {
  /** The address that floats. */
  readonly address: string;
  /** This machine's own address, and the interface that has it. */
  readonly own: string;
  readonly device: string;
  /** The other control planes' addresses. */
  readonly peers: readonly string[];
}

/** It runs every second, so it uses only what bash has built in, and gives up before its next run is due. */
const checkScript = `#!/bin/bash
# Succeeds if the API server on this machine is ready.
exec 2>/dev/null 3<>/dev/tcp/127.0.0.1/${readinessPort} || exit 1
printf 'GET /readyz HTTP/1.0\\r\\n\\r\\n' >&3
read -r -t 0.9 _ status _ <&3
[ "$status" = 200 ]
`;

/** As a /32 it is never the source of the machine's own packets. */
const addressLine = ({ address, device }: Placement): string => `${address}/32 dev ${device} label ${floatingLabel}`;

/** Without peers keepalived would fall back to multicast, where it could disturb the network's own routers. */
function soleHolder(placement: Placement): string {
  return `static_ipaddress {
  ${addressLine(placement)}
}`;
}

/**
 * Adverts go only to the peers, and count only if they come from one with no router between, which rules out pods.
 * Unequal priorities keep two machines from taking over at once. One that comes back leaves the address where it is.
 */
function election(placement: Placement): string {
  const { address, own, device, peers } = placement;
  const rank = peers.filter((peer) => peer < own).length;
  return `vrrp_script api_server {
  script ${checkPath}
  interval 1
  timeout 3
  fall 4
  rise 1
  init_fail
}

vrrp_instance api_address {
  version 3
  state BACKUP
  nopreempt
  interface ${device}
  virtual_router_id ${Number(address.split(".")[3]) || 255}
  priority ${Math.max(250 - 40 * rank, 10)}
  advert_int 0.5
  garp_master_refresh 30
  unicast_src_ip ${own}
  check_unicast_src
  unicast_peer {
${peers.map((peer) => `    ${peer} min_ttl 255`).join("\n")}
  }
  virtual_ipaddress {
    ${addressLine(placement)}
  }
  track_script {
    api_server
  }
}`;
}

export function keepalivedConfig(placement: Placement): string {
  return `global_defs {
  script_user root
  enable_script_security
  dynamic_interfaces
  max_auto_priority -1
}

${placement.peers.length > 0 ? election(placement) : soleHolder(placement)}
`;
}

/** Its files are its own, so a keepalived that the host has for something else runs beside it. */
export function keepalivedService(program: string, placement: Placement): ServiceSpec {
  return {
    name: serviceName,
    // A reload takes in new peers. Naming the address here makes a new one a restart, on one machine at a time.
    description: `Floating address ${placement.address} of the Kubernetes API`,
    command: [
      program,
      "--dont-fork",
      "--dont-respawn",
      "--vrrp",
      `--use-file=${configPath}`,
      `--pid=/run/${serviceName}/keepalived.pid`,
      `--vrrp_pid=/run/${serviceName}/vrrp.pid`,
    ],
    // At a shutdown it then stops first, and hands the address on while the API server still answers.
    after: ["kube-apiserver"],
    reload: {
      command: "SIGHUP",
      files: [
        { path: checkPath, content: checkScript, mode: 0o700 },
        { path: configPath, content: keepalivedConfig(placement) },
      ],
    },
    settings: {
      RuntimeDirectory: serviceName,
      // From version 2.3 it would leave a file of its own in /etc/iproute2, which it can do without.
      ProtectSystem: "full",
      KillMode: "mixed",
      // A keepalived that is killed leaves the address behind, while another machine takes it too.
      ExecStopPost: `-/usr/bin/env ip -4 address flush label ${floatingLabel}`,
    },
  };
}
