import { apiPort } from "../../../clients/docker/objects.ts";
import { type Certificate, type FileSpec, type Host, sha256 } from "../../../sdk/index.ts";
import { dockerSocket } from "../docker/charm.ts";
import type { ManagerContext } from "./definition.ts";

export const apiService = "keelson-docker-api";
const configPath = "/etc/keelson/docker/haproxy.cfg";
const adminsPath = "/etc/keelson/docker/admins";

/** This line makes a reload end the connections that were open before it. They could otherwise stay for an hour. */
const endOldConnections = "  mworker-max-reloads 0\n";

/** Docker's API has no levels, so it is for admins alone. */
function adminsOf({ cluster: { users } }: ManagerContext): string[] {
  return Object.keys(users)
    .filter((name) => users[name] === "admin")
    .sort();
}

/**
 * A name is checked once for each connection, so one who is taken off the list must also be cut off, and everyone else
 * with them. That choice stands until the list changes again, and so outlives a crash before the reload.
 */
function mustEndOldConnections(host: Host, admins: readonly string[]): boolean {
  const listed = (host.read(adminsPath) ?? "").split("\n").filter(Boolean);
  if (listed.some((name) => !admins.includes(name))) return true;
  return listed.length === admins.length && (host.read(configPath) ?? "").includes(endOldConnections);
}

function haproxyConfig(tls: Certificate | undefined, endsOldConnections: boolean): string {
  const mutual = tls
    ? ` ssl crt ${tls.path} ca-file ${tls.caPath} verify required ssl-min-ver TLSv1.2
  acl allowed ssl_c_s_dn(CN) -m beg keelson:manager:
  acl allowed ssl_c_s_dn(CN) -m str -f ${adminsPath}
  tcp-request session reject unless allowed`
    : "";
  return `global
  maxconn 1000
  nbthread 1
  hard-stop-after 1h
${endsOldConnections ? endOldConnections : ""}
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

/** The configuration is written first, while the old list still shows whether someone has been taken off. */
function proxyFiles(context: ManagerContext, tls: Certificate | undefined): FileSpec[] {
  const admins = adminsOf(context);
  return [
    { path: configPath, content: haproxyConfig(tls, mustEndOldConnections(context.host, admins)) },
    { path: adminsPath, content: admins.map((name) => `${name}\n`).join("") },
  ];
}

/** dockerd reads a certificate only when it starts, and stops its containers to do so. HAProxy just reloads. */
export async function serveApi(context: ManagerContext): Promise<string> {
  const { config, host, log } = context;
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
      files: proxyFiles(context, server),
      stamp: sha256(server?.identity ?? ""),
    },
    settings: { KillMode: "mixed", SuccessExitStatus: "143" },
    health: { url: `${url}/_ping`, tls: client },
  });
  return url;
}
