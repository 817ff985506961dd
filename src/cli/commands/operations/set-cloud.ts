import { KeelsonError } from "../../../basics/errors.ts";
import { readCloudLogin } from "../../../providers/openstack/clouds-file.ts";
import { Keystone } from "../../../providers/openstack/keystone.ts";
import { cloudUseOf } from "../../../providers/traits.ts";
import { connect, connectFor } from "../../connect.ts";
import { type Formatted, print } from "../../output/output.ts";

export async function setCloud(cluster: string | undefined, options: Formatted & { cloud?: string }): Promise<void> {
  const link = cluster === undefined ? undefined : await connectFor(cluster);
  const { spec } = (cluster && (await link?.client.call("Clusters.Export", { cluster }))) || {};
  const cloud = readCloudLogin(options.cloud ?? (spec ? cloudUseOf(spec)?.cloud : undefined));
  if (!cloud)
    throw new KeelsonError("invalid", "there are no cloud credentials here", "Give --cloud, or source an openrc file.");
  const project = await new Keystone(cloud).project(new AbortController().signal);
  await (link ?? (await connect())).client.call("Clusters.SetCloud", { cluster, cloud });
  await print(options, { name: cluster ?? null, project: project.name }, () =>
    cluster
      ? `${cluster} now uses these credentials.`
      : `Clusters that come with no credentials, as through Magnum's API, will be made in the project ${project.name}.`,
  );
}
