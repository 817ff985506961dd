import { randomUUID } from "node:crypto";
import { KeelsonError } from "../../basics/errors.ts";
import { providerOf } from "../../spec/provider.ts";
import { ok, problem } from "../preflight.ts";
import type { CheckOptions, Finding, Proposal } from "../provider.ts";
import { Heat } from "./heat.ts";
import { CloudRefusal, Keystone } from "./keystone.ts";
import { foundationOf, loginOf } from "./provider-state.ts";
import { checkQuotas } from "./quotas/check.ts";
import { Neutron } from "./services/neutron.ts";
import { clusterStackName } from "./stacks/names.ts";
import { previewOf } from "./stacks/preview.ts";
import { cloudOf, placeOf } from "./stacks/session.ts";

async function preview(keystone: Keystone, { spec }: Proposal, signal: AbortSignal): Promise<void> {
  const cluster = { uuid: randomUUID(), spec };
  const cloud = await cloudOf(keystone, signal, "", "ssh-ed25519 preview");
  await new Heat(keystone, signal).preview(clusterStackName(cluster), previewOf(cluster, cloud));
  // The security groups get their rules straight through Neutron, so that must answer too.
  await new Neutron(keystone, signal).ingressRules([cluster.uuid]);
}

function* cautions({ spec, cloud }: Proposal): Generator<Finding> {
  const { settings, fixedNetwork, loadBalancer } = providerOf(spec, "openstack");
  const warning = (check: string, message: string, hint: string): Finding => problem(check, "warning", message, hint);
  if (cloud?.verify === false)
    yield warning("tls", "the cloud's certificates are not checked", "Name its authority, as cacert.");
  for (const name of ["volume_driver", "rexray_preempt"] as const)
    if (settings[name]) yield warning(name, `the setting ${name} has no effect`, "Keelson installs no volume plug-in.");
  if (fixedNetwork && settings.dns_nameserver)
    yield warning("dns", "the setting dns_nameserver has no effect on an existing network", "Set it on the subnet.");
  if (fixedNetwork && loadBalancer && settings.allowed_cidrs && !settings.fixed_subnet_cidr)
    yield warning(
      "balancer",
      "allowed_cidrs may shut the balancer out",
      "Give the subnet's range as fixed_subnet_cidr.",
    );
}

/** A cluster that exists is checked only when it grows or its credentials change, so a second `up` costs the cloud nothing. */
export async function checkCloud(proposal: Proposal, options: CheckOptions = {}): Promise<Finding[]> {
  const { cloud, standing, dryRun } = proposal;
  if (dryRun || (standing && (!cloud || JSON.stringify(cloud) === JSON.stringify(loginOf(standing)))))
    return checkQuotas(proposal, options);
  if (!cloud) {
    const hint = "Name an entry of clouds.yaml as `provider.cloud`, source an openrc file, or run `keelson set-cloud`.";
    return [problem("credentials", "error", "there are no cloud credentials", hint)];
  }
  const keystone = new Keystone(cloud);
  const signal = new AbortController().signal;
  try {
    const place = await placeOf(keystone, signal);
    const before = standing && foundationOf(standing)?.place;
    if (before && before !== place)
      return [
        problem(
          "credentials",
          "invalid",
          `these credentials are for ${place}, and the cluster is in ${before}`,
          "Use that project's.",
        ),
      ];
    const findings = [ok("keystone", `logged in to ${keystone.url}, project ${(await keystone.project(signal)).name}`)];
    const quotas = checkQuotas(proposal, options, keystone);
    if (standing) return [...findings, ...(await quotas)];
    const [ofQuotas] = await Promise.all([quotas, preview(keystone, proposal, signal)]);
    return [...findings, ok("heat", "Heat accepts the cluster's stack"), ...ofQuotas, ...cautions(proposal)];
  } catch (error) {
    if (!(error instanceof KeelsonError)) throw error;
    const isInFile = error instanceof CloudRefusal && error.answer.status === 400;
    return [
      problem(
        "cloud",
        isInFile ? "invalid" : "error",
        error.message,
        error.hint || "Check the names in the file, and the user's roles.",
      ),
    ];
  }
}
