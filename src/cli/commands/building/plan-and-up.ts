import { KeelsonError } from "../../../basics/errors.ts";
import { cloudLoginFor } from "../../../providers/openstack/clouds-file.ts";
import { refuseUnfit } from "../../../providers/preflight.ts";
import { providerNamed } from "../../../providers/provider.ts";
import type { CloudLogin } from "../../../spec/cloud-login.ts";
import type { Spec } from "../../../spec/spec.ts";
import { cacheDirectory, homeAt } from "../../../system/home.ts";
import { type ChangeOptions, commit, finish } from "../../confirm-plan.ts";
import { connect, hasStore, type Link } from "../../connect.ts";
import { withPackedSpec } from "../../contents/packed-spec.ts";
import { placedIn } from "../../input/positions.ts";
import { type ResourceDigests, uploadResources } from "../../input/resources.ts";
import { notingCharmhub } from "../../output/charmhub-wait.ts";
import { type Formatted, print } from "../../output/output.ts";
import { renderPlan } from "../../output/render.ts";

type PlanOptions = Formatted & { check?: boolean };

interface Uploads {
  readonly charms?: Record<string, string>;
  readonly resources?: ResourceDigests;
}

async function uploadsFor(link: Link, { applications }: Spec): Promise<Uploads> {
  if (!applications) return {};
  const { uploadCharms } = await import("../../input/pack-charm.ts");
  return { charms: await uploadCharms(link, applications), resources: await uploadResources(link, applications) };
}

/** Credentials only let a plan warn of the project's quotas, so it does without those that cannot be read. */
function cloudForPlan(spec: Spec): CloudLogin | undefined {
  try {
    return cloudLoginFor(spec);
  } catch (error) {
    if (!(error instanceof KeelsonError)) throw error;
  }
}

async function showPlan(spec: Spec, options: PlanOptions): Promise<number> {
  const link = await connect();
  const uploads = await uploadsFor(link, spec);
  const result = await notingCharmhub(
    spec.applications,
    link.client.call("Clusters.Apply", { spec, cloud: cloudForPlan(spec), ...uploads, dryRun: true }),
  );
  await print(options, result, (paint) => renderPlan(result, paint));
  return options.check && result.changes.length > 0 ? 4 : 0;
}

/** A cluster that exists has credentials already, so a colleague's `up` need not have its cloud in clouds.yaml. */
async function cloudFor(spec: Spec): Promise<CloudLogin | undefined> {
  try {
    return cloudLoginFor(spec);
  } catch (error) {
    const isAbsent = error instanceof KeelsonError && error.code === "not-found" && hasStore();
    const { clusters } = isAbsent ? await (await connect()).client.call("Clusters.List", {}) : { clusters: [] };
    if (!clusters.some(({ name }) => name === spec.name)) throw error;
  }
}

async function bringUp(spec: Spec, options: ChangeOptions): Promise<void> {
  const cloud = await cloudFor(spec);
  // The controller checks too, but a first `up` that is refused should not leave one behind.
  if (!hasStore()) {
    const { createProviders } = await import("../../../providers/index.ts");
    const provider = providerNamed(createProviders(homeAt(), cacheDirectory()), spec.provider.type);
    refuseUnfit(await provider.check({ spec, cloud }));
  }
  const link = await connect();
  const uploads = await uploadsFor(link, spec);
  await finish(
    link,
    { ...options, about: true },
    await commit(options, (terms) =>
      notingCharmhub(spec.applications, link.client.call("Clusters.Apply", { spec, cloud, ...uploads, ...terms })),
    ),
  );
}

export const plan = (file: string, options: PlanOptions): Promise<number> =>
  withPackedSpec(file, (spec) => showPlan(spec, options).catch(placedIn(file)));

export const up = (file: string, options: ChangeOptions): Promise<void> =>
  withPackedSpec(file, (spec) => bringUp(spec, options).catch(placedIn(file)));
