/** Reads a kubeconfig afresh each time, as its owner may renew what is in it. */
import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { parse } from "yaml";
import * as z from "zod";
import type { Access } from "../../charms/kubernetes-api/client.ts";
import { checked } from "../../model/charm-meta.ts";
import { errnoOf, KeelsonError } from "../../model/errors.ts";
import { quote, suggestion } from "../../model/suggest.ts";
import { run } from "../../system/run.ts";

const optional = z.string().optional();
const plugin = z.object({
  apiVersion: z.string(),
  command: z.string(),
  args: z.array(z.string()).nullish(),
  env: z.array(z.object({ name: z.string(), value: z.string() })).nullish(),
});
const named = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.array(z.object({ name: z.string(), ...shape })).nullish();

const schema = z.object({
  "current-context": optional,
  contexts: named({ context: z.object({ cluster: z.string(), user: optional }) }),
  clusters: named({ cluster: z.looseObject({ server: z.string().regex(/^https:\/\/./, "must start with https://") }) }),
  users: named({ user: z.looseObject({ token: optional, tokenFile: optional, exec: plugin.nullish() }) }),
});
const credential = z.object({
  status: z.object({ token: optional, clientCertificateData: optional, clientKeyData: optional }),
});

const unsupported = ["insecure-skip-tls-verify", "proxy-url", "tls-server-name", "auth-provider", "username", "as"];

function read(path: string): Promise<string> {
  return readFile(path, "utf8").catch((error: unknown) => {
    throw new KeelsonError("refused", `cannot read ${path} (${errnoOf(error)})`);
  });
}

/** The parser's own message would quote the file, which holds keys. */
function parsed(text: string, what: string): unknown {
  try {
    return parse(text, { logLevel: "error" });
  } catch {
    throw new KeelsonError("invalid", `${what} is neither YAML nor JSON`);
  }
}

function find<T extends { name: string }>(items: T[] | null | undefined, name: string, noun: string, file: string): T {
  const found = items?.find((item) => item.name === name);
  if (found) return found;
  throw new KeelsonError(
    "invalid",
    `${file} has no ${noun} ${quote(name)}`,
    suggestion(name, items?.map((item) => item.name) ?? []),
  );
}

async function fromPlugin(
  { apiVersion, command, args, env }: z.output<typeof plugin>,
  directory: string,
): Promise<Pick<Access, "token" | "identity">> {
  const info = JSON.stringify({ apiVersion, kind: "ExecCredential", spec: { interactive: false } });
  const variables = Object.fromEntries((env ?? []).map(({ name, value }) => [name, value]));
  const program = command.includes("/") ? resolve(directory, command) : command;
  const { stdout } = await run([program, ...(args ?? [])], {
    env: { ...variables, KUBERNETES_EXEC_INFO: info },
    timeout: 30_000,
  });
  const what = `the output of ${command}`;
  const {
    token,
    clientCertificateData: certificate,
    clientKeyData: key,
  } = checked(credential, parsed(stdout, what), what).status;
  return { token, identity: certificate && `${certificate}\n${key}` };
}

export async function readKubeconfig(file: string, wanted?: string): Promise<Access> {
  const config = checked(schema, parsed(await read(file), file), file);
  const { context } = find(config.contexts, wanted ?? config["current-context"] ?? "", "context", file);
  const { cluster } = find(config.clusters, context.cluster, "cluster", file);
  const { user } = find(config.users, context.user ?? "", "user", file);
  const fields: Record<string, unknown> = { ...cluster, ...user };
  const refused = unsupported.find((name) => fields[name]);
  if (refused) throw new KeelsonError("invalid", `${file} uses ${refused}, which Keelson does not support`);
  const beside = (path: unknown): Promise<string> => read(resolve(dirname(file), String(path)));
  const pem = async (name: string): Promise<string> => {
    const data = fields[`${name}-data`];
    return data ? Buffer.from(String(data), "base64").toString() : fields[name] ? beside(fields[name]) : "";
  };
  const server = { server: cluster.server.replace(/\/+$/, ""), ca: await pem("certificate-authority") };
  if (user.exec) return { ...server, ...(await fromPlugin(user.exec, dirname(file))) };
  const certificate = await pem("client-certificate");
  const token = user.tokenFile ? (await beside(user.tokenFile)).trim() : user.token;
  return { ...server, token, identity: certificate ? `${certificate}\n${await pem("client-key")}` : undefined };
}
