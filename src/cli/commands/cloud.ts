/** Commands for OpenStack's credentials and for Magnum's clients. */
import { KeelsonError } from "../../basics/errors.ts";
import { readCloudLogin } from "../../providers/openstack/clouds-file.ts";
import { Keystone } from "../../providers/openstack/keystone.ts";
import { writeAtomically } from "../../system/files.ts";
import { homeAt } from "../../system/home.ts";
import { connect, connectFor } from "../connect.ts";
import { exportLines, type Formatted, print } from "../output/output.ts";

export async function setCloud(cluster: string | undefined, options: Formatted & { cloud?: string }): Promise<void> {
  const link = cluster === undefined ? undefined : await connectFor(cluster);
  const { provider } = (cluster && (await link?.client.call("Clusters.Export", { cluster }))?.spec) || {};
  const cloud = readCloudLogin(options.cloud ?? (provider?.type === "openstack" ? provider.cloud : undefined));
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

/** The controller is started to stay, since `openstack` cannot start it. */
export async function magnumEnv(options: Formatted): Promise<void> {
  const { credentials } = await connect([]);
  const { authority } = homeAt();
  await writeAtomically(authority, credentials.ca, 0o644);
  const variables = {
    OS_AUTH_TYPE: "admin_token",
    OS_ENDPOINT: `${credentials.url}/v1`,
    OS_TOKEN: credentials.password,
    OS_CACERT: authority,
  };
  await print(options, variables, () => exportLines(variables, ["OS_CLOUD", "OS_AUTH_URL"]));
}
