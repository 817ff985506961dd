import { Artifacts, settingsFromEnvironment } from "../../../artifacts/artifacts.ts";
import { hostKey, parseDestination } from "../../../basics/endpoints.ts";
import { KeelsonError } from "../../../basics/errors.ts";
import { clusterName, maxNameLength } from "../../../basics/names.ts";
import { quote } from "../../../basics/suggest.ts";
import { toYaml } from "../../../basics/yaml/to-yaml.ts";
import { checkWithEngine } from "../../../engines/index.ts";
import { addonsFrom } from "../../../engines/kubernetes/addon-versions.ts";
import { engineTraits } from "../../../engines/traits.ts";
import type { SourceChoice } from "../../../releases/components.ts";
import { parseClusterFile } from "../../../spec/cluster-file.ts";
import type { Spec } from "../../../spec/spec.ts";
import { bundleDirectory } from "../../installation.ts";
import { writeOutput } from "../../output/file.ts";
import { type Formatted, note, print, printable } from "../../output/output.ts";

interface Starter {
  readonly name: string;
  readonly engine: Spec["engine"];
  readonly hosts?: readonly string[];
}

const noted = (line: string, remark: string): string => `${line.padEnd(22)} # ${remark}`;

/** An add-on that `up` would refuse is written as a comment, so that the file works as it stands. */
function addonsSection({ hosts }: Starter, { source, reason, hint }: SourceChoice): string {
  const balancer = hosts
    ? "  # loadBalancer: {addresses: [10.0.0.20-10.0.0.40]}   # spare addresses on the hosts' network"
    : noted("  loadBalancer: true", "Services of type LoadBalancer");
  const lines = [
    "addons:",
    noted("  metrics: true", "kubectl top, and autoscaling"),
    balancer,
    noted("  ingress: true", "Ingress and Gateway API"),
  ];
  if (addonsFrom(source).length > 0) return `${lines.join("\n")}\n`;
  note(printable(`The add-ons are off, since programs come from ${source} here: ${reason}. ${hint}`));
  const remark = "These need upstream's own downloads, and this file was written where those are not used.";
  return [remark, ...lines].map((line) => `# ${line}\n`).join("");
}

function starter({ name, engine, hosts }: Starter): string {
  const { controlGroup, hasTaints, hasPodNetworks } = engineTraits(engine);
  const listed = (some: readonly string[]): string => `hosts: [${some.map((host) => toYaml(host).trim()).join(", ")}]`;
  const lines = [
    "apiVersion: keelson/v1",
    `name: ${toYaml(name).trim()}`,
    `engine: ${engine}`,
    ...(hosts
      ? [
          "provider:",
          noted("  type: ssh", "logs in as `ssh HOST` would"),
          "  # user: ubuntu",
          "  # identityFile: ~/.ssh/id_ed25519",
        ]
      : [noted("provider: local", "machines are containers on this one")]),
    "nodeGroups:",
    `  ${controlGroup.name}:`,
    `    role: ${controlGroup.role}`,
    noted(`    ${hosts ? listed(hosts.slice(0, 1)) : "count: 1"}`, "3 survives the loss of one"),
    "  workers:",
    "    role: worker",
    `    ${hosts ? listed(hosts.slice(1)) : "count: 2"}`,
    "    # labels: {tier: web}",
  ];
  const cni = hosts
    ? noted("  cni: vxlan", "or bridge, or none to bring your own")
    : noted("  cni: bridge", "or vxlan, or none to bring your own");
  if (hasTaints) lines.push('    # taints: ["dedicated=web:NoSchedule"]');
  if (hasPodNetworks) lines.push("network:", cni);
  return `${lines.join("\n")}\n`;
}

function refuseMistakes({ name, hosts = [] }: Starter): void {
  if (!clusterName.test(name) || name.length > maxNameLength) {
    const hint = `Use up to ${maxNameLength} lower-case letters, digits and hyphens.`;
    throw new KeelsonError("invalid", `${quote(name)} is not a valid cluster name`, hint);
  }
  for (const [index, host] of hosts.entries()) {
    if (!parseDestination(host))
      throw new KeelsonError(
        "invalid",
        `${quote(host)} is not a host`,
        "Write it as host, user@host or user@host:port.",
      );
    if (hosts.map(hostKey).indexOf(hostKey(host)) < index)
      throw new KeelsonError("invalid", `${quote(host)} is given twice`);
  }
}

/** Writes a cluster file, but never over another. With `-` it prints the file. */
export async function init(target: string, options: Formatted & Starter): Promise<void> {
  refuseMistakes(options);
  let text = starter(options);
  if (engineTraits(options.engine).hasAddons)
    text += addonsSection(options, await new Artifacts(settingsFromEnvironment(bundleDirectory)).source());
  const spec = parseClusterFile(Buffer.from(text), target, checkWithEngine);
  if (target === "-") return print(options, spec, () => text);
  await writeOutput({ file: target, replaces: false }, [text]);
  await print(options, { file: target }, () => `Wrote ${target}.  Next: keelson up ${target}`);
}
