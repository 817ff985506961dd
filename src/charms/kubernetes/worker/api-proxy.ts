import { apiPort, configDirectory } from "../../../clients/kubernetes/kubeconfig.ts";
import type { Host } from "../../../sdk/index.ts";

export interface ApiProxyInputs {
  readonly endpoints: readonly string[];
  readonly caPath: string;
  /** This is the content of that file, which HAProxy reads only as it starts or reloads. */
  readonly ca: string;
  /** An API server says whether it is ready only to those who have credentials. */
  readonly token: string;
}

function haproxyConfig({ endpoints, caPath, token }: ApiProxyInputs): string {
  const urls = endpoints.map((url) => new URL(url));
  const servers = urls.map(({ hostname, port }) => `  server ${hostname} ${hostname}:${port || 443}`);
  return `global
  maxconn 1000
  nbthread 1
  hard-stop-after 10s

defaults
  mode tcp
  retries 3
  option redispatch 1
  timeout connect 2s
  # Watches are silent for a long time.
  timeout client 4h
  timeout server 4h
  timeout check 5s

listen kube-apiserver
  bind 127.0.0.1:${apiPort}
  balance leastconn
  option httpchk
  http-check send meth GET uri /readyz hdr Authorization "Bearer ${token}"
  default-server check check-ssl verify required ca-file ${caPath} inter 2s downinter 500ms fall 3 rise 1 on-marked-down shutdown-sessions
${servers.join("\n")}
  # While none is ready, one that is starting can already serve a kubelet.
  server starting ${urls[0]?.hostname}:${urls[0]?.port || 443} backup no-check
`;
}

/** A worker's own balancer over the API servers. When they or its token change it reloads, and the kubelet never knows. */
export async function runApiProxy(host: Host, inputs: ApiProxyInputs): Promise<void> {
  const path = `${configDirectory}/haproxy.cfg`;
  await host.service({
    name: "keelson-api-proxy",
    description: "Balancer over the Kubernetes API servers",
    type: "notify",
    command: ["/usr/sbin/haproxy", "-Ws", "-f", path],
    reload: { command: "SIGUSR2", files: [{ path, content: haproxyConfig(inputs), mode: 0o600 }], stamp: inputs.ca },
    settings: { KillMode: "mixed", SuccessExitStatus: "143" },
  });
}
