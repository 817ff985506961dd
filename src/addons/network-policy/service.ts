/** A node's part: it runs the enforcer, or takes away all that it made. */
import { addressDirectory } from "../../charms/kubernetes/networks/cni.ts";
import type { DutyContext, DutyServiceInputs } from "../../charms/kubernetes/node/duty.ts";
import { decodeJson } from "../../interfaces/encoding.ts";
import { systemOomScore } from "../../releases/kubernetes-facts.ts";
import { allDone, blocked, type Host, type Status, waiting } from "../../sdk/index.ts";
import { render, tables } from "./compiler/nftables.ts";
import { closed } from "./compiler/ruleset.ts";
import {
  accessPath,
  closedPath,
  configDirectory,
  enforcerName,
  healthSocket,
  rulesName,
  stateDirectory,
  type Trouble,
} from "./places.ts";

export const optionName = "network-policy";

/**
 * On a node that has no pods, as after a boot, this shuts the bridge before the kubelet can start one. Where there are
 * pods, the rules stay as they are until the enforcer has read the policies.
 */
export const shutScript = `! ls "$1" 2>/dev/null | grep -q '^[0-9]' || exit 0
mkdir -p -m 700 "$3" && cp "$2" "$3/${rulesName}" && nft --file "$2"`;

const isInstalled = (host: Host): boolean => host.list(configDirectory).length > 0;

async function withdraw(host: Host, inputs: DutyServiceInputs): Promise<void> {
  if (!isInstalled(host)) return;
  await host.removeService(enforcerName);
  for (const table of tables) await host.run(["nft", "delete", "table", ...table.split(" ")], { mayFail: true });
  await inputs.dropAccess();
  await host.remove(stateDirectory);
  await host.remove(configDirectory);
}

export async function keepEnforcer({ config, host, log }: DutyContext, inputs: DutyServiceInputs): Promise<void> {
  if (!config[optionName]) return withdraw(host, inputs);
  if (inputs.hasForeignNetwork) {
    log.warn("Keelson does not enforce NetworkPolicy, since the pod network in force is not one of its own");
    return withdraw(host, inputs);
  }
  const podCidr = String(config["pod-cidr"]);
  const [node, program] = await allDone([
    host.artifact("node"),
    host.artifact(enforcerName),
    host.package("nftables", "conntrack"),
  ]);
  const isNew = !isInstalled(host);
  await host.file({ path: accessPath, content: JSON.stringify(await inputs.access()), mode: 0o600 });
  await host.file({ path: closedPath, content: render(closed, podCidr), mode: 0o600 });
  await host.service({
    name: enforcerName,
    description: "Enforces Kubernetes' NetworkPolicy",
    command: [node, "--max-semi-space-size=1", program, host.nodeName, podCidr],
    prepare: [["/bin/sh", "-c", shutScript, "sh", addressDirectory, closedPath, stateDirectory]],
    before: ["kubelet"],
    // Its readiness needs the API server, so that is asked about later in the pass. A new node's kubelet need not
    // wait for it at all, since the bridge has been shut by the time that it runs.
    health: isNew ? undefined : { url: "http://localhost/livez", socket: healthSocket },
    settings: {
      OOMScoreAdjust: `${systemOomScore}`,
      CapabilityBoundingSet: "CAP_NET_ADMIN CAP_DAC_OVERRIDE",
      NoNewPrivileges: "yes",
    },
  });
}

export async function enforcerStatus({ host }: DutyContext): Promise<Status | undefined> {
  if (!isInstalled(host)) return;
  const { status, body } = await host.request({ url: "http://localhost/readyz", socket: healthSocket, timeout: 5000 });
  if (status === 200) return;
  const trouble = decodeJson(body) as Trouble | undefined;
  const detail = [trouble?.cause ?? body];
  if (trouble?.with === "kernel") {
    const hint =
      "It needs nftables' inet and bridge families. Boot a kernel that has them, or do without policies by setting `network.policy: false`.";
    return blocked("this node cannot load the rules for NetworkPolicy", { detail, hint, retryIn: 3000 });
  }
  const what = trouble ? "to read the policies from the API server" : "to answer";
  const hint = `Until then, new pods on this node have no network. See \`journalctl --unit=${enforcerName}\` there.`;
  return waiting(`${enforcerName} ${what}`, { detail, hint, retryIn: 500 });
}
