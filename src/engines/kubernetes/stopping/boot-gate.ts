/**
 * A service for a machine's next boot only, which holds back the API server's clients until that can serve them. One
 * that comes too early backs off for seconds, or exits, and takes processor time from the server as it does so.
 */
import { configDirectory } from "../../../clients/kubernetes/kubeconfig.ts";
import { machinePaths } from "../../../host/paths.ts";
import { quoteWord, unitHeading } from "../../../host/services/unit-file.ts";

const name = "keelson-boot-gate.service";
const unitPath = `${machinePaths.units}/${name}`;
const wantsPath = `${machinePaths.units}/multi-user.target.wants/${name}`;
const clients = ["kubelet", "kube-proxy", "kube-controller-manager", "kube-scheduler"];
/** After this long the clients start all the same. */
const patience = 30_000;

/**
 * A server that has read its roles can serve, which is a second before it calls itself ready. A worker's balancer may
 * sit on a connection for a second, so no try waits for the one before it.
 */
const script = `
const https = require("node:https");
const { clusters: [{ cluster }], users: [{ user }] } = JSON.parse(require("node:fs").readFileSync(process.argv[1]));
const decode = (text) => text && Buffer.from(text, "base64");
const identity = decode(user["client-key-data"]);
const ca = decode(cluster["certificate-authority-data"]);
const secureContext = require("node:tls").createSecureContext({ ca, cert: identity, key: identity });
const agent = new https.Agent({ keepAlive: true, maxSockets: 12, secureContext });
const headers = user.token ? { authorization: "Bearer " + user.token } : {};
async function judge(response) {
  const body = await require("node:stream/consumers").text(response).catch(() => "");
  if (body.includes("[+]informer-sync ok")) process.exit();
}
setInterval(() => https.get(cluster.server + "/readyz?verbose", { agent, headers }, judge).on("error", () => {}), 100);
setTimeout(process.exit, ${patience});
`;

const command = [machinePaths.agentRuntime, "--eval", script, `${configDirectory}/client.kubeconfig`];

/** It sets what the kubelet's unit would, so that the agent does not take the delay for drift. */
const unit = `${unitHeading}
[Unit]
Description=Waits for the API server, after \`keelson start\`
Before=${clients.map((client) => `${client}.service`).join(" ")}

[Service]
Type=oneshot
ExecStartPre=-/sbin/sysctl --quiet net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
ExecStart=-${command.map(quoteWord).join(" ")}
ExecStartPost=/bin/rm -f ${wantsPath} ${unitPath}
`;

export const installBootGate = ["sh", "-ec", 'printf %s "$1" >"$2"; ln -sf "$2" "$3"', "sh", unit, unitPath, wantsPath];
