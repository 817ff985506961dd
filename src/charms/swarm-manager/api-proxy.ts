import { type Certificate, sha256 } from "../../sdk/index.ts";
import { dockerSocket } from "../docker/charm.ts";
import { apiPort } from "../docker-api/objects.ts";
import type { ManagerContext } from "./definition.ts";

export const apiService = "keelson-docker-api";
const configPath = "/etc/keelson/docker/haproxy.cfg";

function haproxyConfig(tls: Certificate | undefined): string {
  const mutual = tls ? ` ssl crt ${tls.path} ca-file ${tls.caPath} verify required ssl-min-ver TLSv1.2` : "";
  return `global
  maxconn 1000
  nbthread 1
  hard-stop-after 1h

listen docker
  mode tcp
  bind :${apiPort}${mutual}
  timeout connect 5s
  timeout client 30s
  timeout server 30s
  # Logs, events and attached terminals are silent for a long time.
  timeout tunnel 24h
  option clitcpka
  server dockerd unix@${dockerSocket}
`;
}

/** dockerd reads a certificate only when it starts, and stops its containers to do so. HAProxy just reloads. */
export async function serveApi({ config, host, log }: ManagerContext): Promise<string> {
  const [server, client] = config.tls ? await Promise.all([host.certificate("api"), host.certificate("admin")]) : [];
  if (!config.tls) log.warn(`TLS is off: whoever can reach port ${apiPort} of a manager is root on every node`);
  const url = `${config.tls ? "https" : "http"}://${host.address}:${apiPort}`;
  await host.package("haproxy");
  await host.service({
    name: apiService,
    description: "Docker's API",
    type: "notify",
    command: ["/usr/sbin/haproxy", "-Ws", "-f", configPath],
    reload: {
      command: "SIGUSR2",
      files: [{ path: configPath, content: haproxyConfig(server) }],
      stamp: sha256(server?.identity ?? ""),
    },
    settings: { KillMode: "mixed", SuccessExitStatus: "143" },
    health: { url: `${url}/_ping`, tls: client },
  });
  return url;
}
