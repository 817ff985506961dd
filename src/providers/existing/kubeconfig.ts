/** Reads a kubeconfig afresh each time, as its owner may renew what is in it. */
import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import * as z from "zod";
import { decodeUtf8 } from "../../basics/decode.ts";
import { errnoOf, KeelsonError } from "../../basics/errors.ts";
import { quote, suggestion } from "../../basics/suggest.ts";
import { meansFalse, meansTrue, readForeignYaml } from "../../basics/yaml/foreign.ts";
import type { Access } from "../../clients/kubernetes/client.ts";
import { checked } from "../../model/charm-meta/charm-meta.ts";
import { run } from "../../system/processes/run.ts";

const optional = z.string().nullish();
const entries = z.array(z.looseObject({ name: optional }).nullable()).nullish();

/** As for kubectl, only the entries that the context uses have to make sense. */
const fileSchema = z.object({ "current-context": optional, contexts: entries, clusters: entries, users: entries });
const contextSchema = z.object({ cluster: z.string(), user: optional });
const clusterSchema = z.looseObject({
  server: z.string().min(1),
  "certificate-authority": optional,
  "certificate-authority-data": optional,
  extensions: z.array(z.object({ name: z.string(), extension: z.unknown() })).nullish(),
});
const pluginSchema = z.object({
  apiVersion: z.string(),
  command: z.string(),
  args: z.array(z.string()).nullish(),
  env: z.array(z.object({ name: z.string(), value: optional })).nullish(),
  interactiveMode: optional,
  provideClusterInfo: optional,
});
const userSchema = z.looseObject({
  token: optional,
  tokenFile: optional,
  "client-certificate": optional,
  "client-certificate-data": optional,
  "client-key": optional,
  "client-key-data": optional,
  exec: pluginSchema.nullish(),
});
const credentialSchema = z.object({
  status: z.object({ token: optional, clientCertificateData: optional, clientKeyData: optional }),
});

const unsupported = {
  cluster: ["insecure-skip-tls-verify", "proxy-url", "tls-server-name"],
  user: ["auth-provider", "username", "password", "as"],
};

async function read(path: string): Promise<Buffer> {
  try {
    return await readFile(path);
  } catch (error) {
    throw new KeelsonError("refused", `cannot read ${path} (${errnoOf(error)})`);
  }
}

/** The body of the entry of that name. One that has only a name is empty. */
function entryOf<T>(
  list: z.output<typeof entries>,
  kind: "context" | "cluster" | "user",
  name: string,
  schema: z.ZodType<T>,
  file: string,
): T {
  const found = list?.filter((entry) => entry?.name === name) ?? [];
  if (found.length > 1) throw new KeelsonError("invalid", `${file} has more than one ${kind} ${quote(name)}`);
  if (found[0]) return checked(schema, found[0][kind] ?? {}, `${file}, ${kind} ${quote(name)}`);
  const names = list?.flatMap((entry) => entry?.name ?? []) ?? [];
  throw new KeelsonError("invalid", `${file} has no ${kind} ${quote(name)}`, suggestion(name, names));
}

function refuseUnsupported(fields: Record<string, unknown>, names: readonly string[], file: string): void {
  const refused = names.find((name) => fields[name] && !(name.startsWith("insecure") && meansFalse(`${fields[name]}`)));
  if (refused) throw new KeelsonError("invalid", `${file} uses ${refused}, which Keelson does not support`);
}

/** A key or a certificate, from the kubeconfig itself or from a file beside it. PEM is ASCII, whatever its comments are. */
async function pemOf(fields: Record<string, unknown>, name: string, file: string): Promise<string> {
  const data = fields[`${name}-data`];
  const path = fields[name];
  if (data && path) throw new KeelsonError("invalid", `${file} has both ${name} and ${name}-data`, "Keep one of them.");
  if (data) return Buffer.from(String(data), "base64").toString();
  return path ? (await read(resolve(dirname(file), String(path)))).toString() : "";
}

/** kubectl takes a bare host for https when it has an authority or a certificate to use with it. */
function serverOf(server: string, hasTls: boolean, file: string): string {
  const url = URL.parse(hasTls && !server.includes("://") ? `https://${server}` : server);
  if (url?.protocol === "https:") return url.origin + url.pathname.replace(/\/+$/, "");
  const hint = "Keelson sends keys and passwords there, so it must start with https://.";
  throw new KeelsonError("invalid", `the context's server in ${file} is not an https:// address`, hint);
}

async function fromPlugin(
  plugin: z.output<typeof pluginSchema>,
  cluster: object,
  file: string,
): Promise<Pick<Access, "token" | "identity">> {
  const { apiVersion, command, args, env } = plugin;
  if (plugin.interactiveMode === "Always")
    throw new KeelsonError("invalid", `${file} uses interactiveMode Always, and the controller has no terminal`);
  const spec = { interactive: false, cluster: meansTrue(plugin.provideClusterInfo ?? "") ? cluster : undefined };
  const variables = Object.fromEntries((env ?? []).map(({ name, value }) => [name, value ?? ""]));
  const program = command.includes("/") ? resolve(dirname(file), command) : command;
  const { stdout } = await run([program, ...(args ?? [])], {
    env: { ...variables, KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: "ExecCredential", spec }) },
    timeout: 30_000,
  });
  const what = `the output of ${command}`;
  const { status } = checked(credentialSchema, readForeignYaml(stdout, what), what);
  const identity = status.clientCertificateData && `${status.clientCertificateData}\n${status.clientKeyData}`;
  return { token: status.token || undefined, identity: identity || undefined };
}

export async function readKubeconfig(file: string, wanted?: string): Promise<Access> {
  const config = checked(fileSchema, readForeignYaml(decodeUtf8(await read(file), file), file) ?? {}, file);
  const name = wanted ?? config["current-context"];
  if (!name) throw new KeelsonError("invalid", `${file} has no current-context`, "Name one as `provider.context`.");
  const context = entryOf(config.contexts, "context", name, contextSchema, file);
  const cluster = entryOf(config.clusters, "cluster", context.cluster, clusterSchema, file);
  const user: z.output<typeof userSchema> = context.user
    ? entryOf(config.users, "user", context.user, userSchema, file)
    : {};
  refuseUnsupported(cluster, unsupported.cluster, file);
  refuseUnsupported(user, unsupported.user, file);

  const ca = await pemOf(cluster, "certificate-authority", file);
  const certificate = await pemOf(user, "client-certificate", file);
  const key = certificate && (await pemOf(user, "client-key", file));
  if (certificate && !key) throw new KeelsonError("invalid", `${file} has a client-certificate and no client-key`);
  const server = serverOf(cluster.server, Boolean(ca || certificate), file);
  const tokenFile = user.tokenFile && resolve(dirname(file), user.tokenFile);
  const token = tokenFile ? decodeUtf8(await read(tokenFile), tokenFile).trim() : user.token;
  // kubectl runs a plug-in only for a user who has no other credentials.
  if (!user.exec || token || certificate)
    return { server, ca, token: token || undefined, identity: certificate ? `${certificate}\n${key}` : undefined };

  const info = {
    server,
    "certificate-authority-data": Buffer.from(ca).toString("base64"),
    config: cluster.extensions?.find((each) => each.name === "client.authentication.k8s.io/exec")?.extension,
  };
  return { server, ca, ...(await fromPlugin(user.exec, info, file)) };
}
