/** Names the Keystone whose tokens Magnum's API takes. */
import { KeelsonError } from "../../../basics/errors.ts";
import { readCloudLogin } from "../../../providers/openstack/clouds-file.ts";
import type { KeystoneSummary } from "../../../rpc/sso-methods.ts";
import type { ServiceLogin } from "../../../spec/cloud-login.ts";
import { writeAtomically } from "../../../system/files.ts";
import { homeAt } from "../../../system/home.ts";
import { connect, connectToStay, hasStore, type Link } from "../../connect.ts";
import { type Formatted, print, printable, table } from "../../output/output.ts";

function connectIfSetUp(): Promise<Link> {
  if (!hasStore()) throw new KeelsonError("not-found", "this home trusts no Keystone", "Run `keelson keystone set`.");
  return connect();
}

function serviceLogin(cloud: string | undefined): ServiceLogin {
  const found = readCloudLogin(cloud);
  if (!found)
    throw new KeelsonError("invalid", "there are no cloud credentials here", "Give --cloud, or source an openrc file.");
  const { identity, ...place } = found;
  if ("user" in identity) return { ...place, user: identity.user };
  throw new KeelsonError("invalid", "an application credential cannot use a trust", "Give a user's password.");
}

function describe(summary: KeystoneSummary, endpoint: string, ca: string): string {
  const { authUrl, user, adminProject, clusters, problem } = summary;
  const rows = clusters.map(({ name, project, knownAs }) => [name, project, knownAs]);
  const lines = [
    `Magnum's API takes the tokens of ${authUrl}. The controller's user there is ${user}.`,
    ...(adminProject ? [`The admins of the project ${adminProject} manage all tenants.`] : []),
    ...(problem ? [`! Trusts that are no longer needed cannot be deleted: ${problem}`] : []),
    `The catalog's entry of the type container-infra must lead to ${endpoint}, whose CA is in ${ca}.`,
    "",
    rows.length > 0 ? table([["CLUSTER", "PROJECT", "KNOWN THERE AS"], ...rows]) : "No tenant has a cluster.",
  ];
  return printable(lines.join("\n"));
}

async function showOn({ client, credentials }: Link, options: Formatted): Promise<void> {
  const summary = await client.call("Keystone.Get", {});
  const [url = credentials.url] = (await client.call("Keelson.Info", {})).addresses;
  const endpoint = `${url}/v1`;
  const { authority: ca } = homeAt();
  await writeAtomically(ca, credentials.ca, 0o644);
  await print(options, { ...summary, endpoint, ca }, () => describe(summary, endpoint, ca));
}

export async function set(options: Formatted & { cloud?: string; adminProject?: string }): Promise<void> {
  const login = serviceLogin(options.cloud);
  const link = await connectToStay();
  await link.client.call("Keystone.Set", { login, adminProject: options.adminProject });
  await showOn(link, options);
}

export async function show(options: Formatted): Promise<void> {
  await showOn(await connectIfSetUp(), options);
}

export async function off(options: Formatted): Promise<void> {
  const { problem } = await (await connectIfSetUp()).client.call("Keystone.Remove", {});
  const lines = ["Magnum's API no longer takes Keystone's tokens."];
  if (problem) {
    lines.push(`! Trusts that are no longer needed are left in Keystone: ${problem}`);
    lines.push("They are deleted if you run `keelson keystone set` again. `openstack trust delete` also removes them.");
  }
  await print(options, { keystone: null, problem }, () => printable(lines.join("\n")));
}
