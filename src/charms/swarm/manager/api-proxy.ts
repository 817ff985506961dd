import { apiPort } from "../../../clients/docker/objects.ts";
import { type Certificate, credentialPrefix, type FileSpec, type Host, sha256 } from "../../../sdk/index.ts";
import { dockerSocket } from "../docker/charm.ts";
import type { ManagerContext } from "./definition.ts";

export const apiService = "keelson-docker-api";
const configPath = "/etc/keelson/docker/haproxy.cfg";
const adminsPath = "/etc/keelson/docker/admins";
const endedPath = "/etc/keelson/docker/ended-credentials";

/** This line makes a reload end the connections that were open before it. They could otherwise stay for an hour. */
const endOldConnections = "  mworker-max-reloads 0\n";

/** Docker's API has no levels, so it is for admins alone. */
function adminsOf({ cluster: { users } }: ManagerContext): string[] {
  return Object.keys(users)
    .filter((name) => users[name] === "admin")
    .sort();
}

/** HAProxy passes over the comment, which is there for the next pass to compare. */
function endedList({ cluster: { endedCredentials } }: ManagerContext): string {
  const ranges = endedCredentials.ranges.map(([first, last]) => `${first}:${last}\n`);
  return `# ${endedCredentials.revocations} revocations\n${ranges.join("")}`;
}

const revocationsIn = (list: string): number => Number(/^# (\d+)/.exec(list)?.[1] ?? 0);

/**
 * A certificate is checked once for each connection, so one that is no longer let in must also be cut off, and all
 * others with it. That choice stands until a list changes again, and so outlives a crash before the reload.
 */
function mustEndOldConnections(host: Host, admins: readonly string[], ended: string): boolean {
  const listed = (host.read(adminsPath) ?? "").split("\n").filter(Boolean);
  const endedBefore = host.read(endedPath) ?? "";
  if (listed.some((name) => !admins.includes(name)) || revocationsIn(ended) !== revocationsIn(endedBefore)) return true;
  const isUnchanged = listed.length === admins.length && ended === endedBefore;
  return isUnchanged && (host.read(configPath) ?? "").includes(endOldConnections);
}

/** The managers' certificates have no organization, and nor have those that users got before they were numbered. */
function haproxyConfig(clusterUuid: string, tls: Certificate | undefined, endsOldConnections: boolean): string {
  const mutual = tls
    ? ` ssl crt ${tls.path} ca-file ${tls.caPath} verify required ssl-min-ver TLSv1.2
  acl allowed ssl_c_s_dn(CN) -m beg keelson:manager:
  acl allowed ssl_c_s_dn(CN) -m str -f ${adminsPath}
  acl numbered ssl_c_s_dn(O) -m found
  acl ours ssl_c_s_dn(O) -m beg ${credentialPrefix(clusterUuid)}
  acl ended ssl_c_s_dn(O),field(3,:) -m int -f ${endedPath}
  tcp-request session reject if !allowed || numbered !ours || ended`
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

/** The configuration is written first, while the old lists still show whether anyone is no longer let in. */
function proxyFiles(context: ManagerContext, tls: Certificate | undefined): FileSpec[] {
  const admins = adminsOf(context);
  const ended = endedList(context);
  const endsOldConnections = mustEndOldConnections(context.host, admins, ended);
  return [
    { path: configPath, content: haproxyConfig(context.cluster.uuid, tls, endsOldConnections) },
    { path: adminsPath, content: admins.map((name) => `${name}\n`).join("") },
    { path: endedPath, content: ended },
  ];
}

/** No client may write to a swarm that is not the cluster's. */
export async function withdrawApi({ endpoints, host }: ManagerContext): Promise<void> {
  endpoints.peers.relation.publish({ api: undefined });
  await host.removeService(apiService);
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
