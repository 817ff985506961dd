/** The preflight of a file's hosts: every problem on every host, in one report, with nothing changed or tried twice. */

import { hostKey, parseDestination } from "../../basics/endpoints.ts";
import { KeelsonError } from "../../basics/errors.ts";
import { requireEngine } from "../../engines/index.ts";
import type { HostRequirements } from "../../host/requirements.ts";
import { providerOf } from "../../spec/provider.ts";
import type { NodeGroup, Spec } from "../../spec/spec.ts";
import { isFatal, ok, problem } from "../preflight.ts";
import type { Finding, MachineRef, Proposal } from "../provider.ts";
import { isFollowed, redirection, strandedBy, successorOf } from "./address.ts";
import { apiAddressClash, bringsApiAddress } from "./api-address.ts";
import { type HostFacts, inspect } from "./hosts/facts.ts";
import { firewallOf, firewallWarning, type HostFirewall } from "./hosts/firewall.ts";
import { architectureOf, clashesAmong, type Identity, identityOf, problemsOf } from "./hosts/fitness.ts";
import type { SshHosts } from "./hosts/hosts.ts";
import type { Owner } from "./hosts/ownership.ts";
import type { Target } from "./transport/failures.ts";

export function targetOf(spec: Spec, entry: string): Target {
  const { user: common, identityFile, configFile } = providerOf(spec, "ssh");
  const { user = common, host, port } = parseDestination(entry) ?? { host: entry };
  const options = [
    ...(configFile ? ["-F", configFile] : []),
    ...(identityFile ? ["-i", identityFile, "-oIdentitiesOnly=yes"] : []),
    ...(user ? ["-l", user] : []),
    ...(port ? ["-p", `${port}`] : []),
  ];
  return { label: entry, host, options };
}

const about = (host: string, finding: Finding): Finding => ({
  ...finding,
  host,
  message: `${host}: ${finding.message}`,
});

function failureOf(host: string, check: string, error: unknown): Finding {
  if (!(error instanceof KeelsonError)) throw error;
  const kind = error.code === "unavailable" ? "reachable" : check;
  return { ...problem(kind, "error", error.message, error.hint), host };
}

/** A node that has lost the address by which its cluster knows it does not work, however fit its host is. */
function addressProblems(
  facts: HostFacts,
  spec: Spec,
  role: NodeGroup["role"],
  requirements: HostRequirements,
): Finding[] {
  const { owner, nodeAddress: lost } = facts;
  if (!owner || !lost || facts.addresses.some(({ address }) => address === lost)) return [];
  const successor = successorOf(facts, requirements, providerOf(spec, "ssh").subnet);
  const loss = { machine: owner.machine, lost, successor };
  if (isFollowed(role, loss)) {
    const message = `its address has changed from ${lost} to ${loss.successor.address}, and the cluster has yet to follow`;
    return [problem("new-address", "error", message, "Run `keelson up`.")];
  }
  const { message, hint } = strandedBy(spec, loss);
  return [problem("address", "error", message, hint)];
}

/** Listing a node under another entry would remove it, with its data, and then add it again. */
function relisted(host: string, { name, host: former = "" }: MachineRef): Finding {
  const redirect = redirection(parseDestination(former)?.host ?? former, parseDestination(host)?.host ?? host);
  const hint = `List it as ${former} again. If that no longer leads to it, ${redirect}.`;
  return about(host, problem("owner", "error", `it is already ${name}, which the cluster knows as ${former}`, hint));
}

interface Surveyor {
  readonly hosts: SshHosts;
  isOwn(owner: Owner): boolean;
}

async function surveyHost(
  { hosts, isOwn }: Surveyor,
  proposal: Proposal,
  { role }: NodeGroup,
  host: string,
): Promise<{ findings: Finding[]; identity?: Identity; machine?: string; firewall?: HostFirewall }> {
  const { spec, components } = proposal;
  const { subnet } = providerOf(spec, "ssh");
  const requirements = requireEngine(spec).hostRequirements(spec, role);
  try {
    return await hosts.visit(targetOf(spec, host), async (connection) => {
      const facts = await inspect(connection, requirements);
      const own = facts.owner && isOwn(facts.owner) ? facts.owner : undefined;
      const problems = [...problemsOf(facts, { spec, requirements, components, subnet, isOwn: !!own })];
      if (own) problems.push(...addressProblems(facts, spec, role, requirements));
      const findings = problems.map((finding) => about(host, finding));
      // The port is never used: the connection closes next.
      await connection.forward("1").catch((error: unknown) => findings.push(failureOf(host, "tunnel", error)));
      const identity = identityOf(host, facts, subnet);
      const summary = `${facts.system} on ${architectureOf(facts)}, ${identity.name} at ${identity.address}`;
      const fit = about(host, ok("host", `${summary}${own ? `, already ${own.machine}` : ""}`));
      return {
        findings: findings.some(isFatal) ? findings : [fit, ...findings],
        identity,
        machine: own?.machine,
        firewall:
          own && !(role === "control-plane" && bringsApiAddress(proposal))
            ? undefined
            : firewallOf(facts, requirements),
      };
    });
  } catch (error) {
    return { findings: [failureOf(host, "login", error)] };
  }
}

/** A host that is a node already stands in the way of a change only if Keelson is refused there. */
export async function survey(surveyor: Surveyor, proposal: Proposal): Promise<Finding[]> {
  const { spec, standing } = proposal;
  const nodes = new Map(standing?.machines.filter(({ node }) => node).map((each) => [hostKey(each.host ?? ""), each]));
  const entries = Object.values(spec.nodeGroups).flatMap((group) =>
    (group.hosts ?? []).map((host) => ({ group, host })),
  );
  const isSettled = ({ host }: { host: string }): boolean => {
    const machine = nodes.get(hostKey(host));
    const before = standing && machine?.connected && targetOf(standing.spec, machine.host ?? "");
    return JSON.stringify(before) === JSON.stringify(targetOf(spec, host));
  };
  if (entries.every(isSettled) && !bringsApiAddress(proposal)) return [];

  const results = await Promise.all(
    entries.map(async ({ group, host }) => {
      const { findings, identity, machine, firewall } = await surveyHost(surveyor, proposal, group, host);
      const node = nodes.get(hostKey(host))?.node;
      if (!node) {
        const former = standing?.machines.find((each) => each.name === machine && each.node && each.life === "alive");
        return { findings: former ? [relisted(host, former)] : findings, identity, firewall };
      }
      const soften = (finding: Finding): Finding =>
        isFatal(finding) && !["login", "sudo", "tunnel"].includes(finding.check)
          ? { ...finding, result: "warning" }
          : finding;
      // The controller that asks is about to follow a new address anyway.
      const others = findings.filter(({ check }) => check !== "new-address");
      return { findings: others.map(soften), identity: { ...identity, host, ...node }, firewall };
    }),
  );
  const identities = results.flatMap(({ identity }) => identity ?? []);
  const warnings = results.flatMap(({ identity, firewall }) => {
    if (!identity || !firewall) return [];
    const peers = identities.flatMap(({ host, address }) => (host !== identity.host && address ? [address] : []));
    return [about(identity.host, firewallWarning(firewall, peers, spec))];
  });
  const clashes = [...clashesAmong(identities, spec)].map((each) => about(each.host ?? "", each));
  const { apiAddress } = spec.network;
  const misplaced = entries.flatMap(({ group, host }) => {
    const identity = identities.find((each) => each.host === host);
    return (apiAddress && identity && apiAddressClash(apiAddress, identity, group.role)) || [];
  });
  return [...results.flatMap(({ findings }) => findings), ...warnings, ...clashes, ...misplaced];
}
