/** Finds cloud credentials where OpenStack's own clients do: in clouds.yaml, or in the `OS_` variables. */
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { parseDocument } from "yaml";
import { type CloudLogin, cloudLoginSchema } from "../../model/cloud-login.ts";
import { decodeText } from "../../model/decode.ts";
import { errnoOf, KeelsonError } from "../../model/errors.ts";
import type { Spec } from "../../model/spec.ts";
import { quote, suggestion } from "../../model/suggest.ts";

type Environment = Readonly<Record<string, string | undefined>>;
/** One cloud's settings, flat, under the names that clouds.yaml gives them. */
type Settings = Readonly<Record<string, string | undefined>>;

const entriesOf = (value: unknown): [string, unknown][] =>
  typeof value === "object" && value ? Object.entries(value) : [];

/** The clouds in the first such file that exists. */
function cloudsIn(
  stem: string,
  named: string | undefined,
  env: Environment,
): { file?: string; clouds: Map<string, unknown> } {
  const directories = [
    ".",
    join(env.XDG_CONFIG_HOME || join(env.HOME || homedir(), ".config"), "openstack"),
    "/etc/openstack",
  ];
  const usual = directories.flatMap((directory) =>
    ["yaml", "yml", "json"].map((end) => join(directory, `${stem}.${end}`)),
  );
  for (const file of named ? [named, ...usual] : usual) {
    let bytes: Buffer;
    try {
      bytes = readFileSync(file);
    } catch (error) {
      if (errnoOf(error) === "ENOENT") continue;
      throw new KeelsonError("invalid", `cannot read ${file} (${errnoOf(error)})`);
    }
    // Every value stays text, so that a password such as 0123 survives. The parser's own message would quote the file.
    const document = parseDocument(decodeText(bytes, file), { schema: "failsafe", merge: true });
    const [mistake] = document.errors;
    if (mistake) throw new KeelsonError("invalid", `${file}:${mistake.linePos?.[0].line} is not valid YAML`);
    return { file, clouds: new Map(entriesOf(new Map(entriesOf(document.toJS())).get("clouds"))) };
  }
  return { clouds: new Map() };
}

function fromFiles(name: string, env: Environment): Settings {
  const { file, clouds } = cloudsIn("clouds", env.OS_CLIENT_CONFIG_FILE, env);
  if (!file)
    throw new KeelsonError(
      "not-found",
      `there is no clouds.yaml to look ${quote(name)} up in`,
      "Put it in ~/.config/openstack.",
    );
  if (!clouds.has(name))
    throw new KeelsonError("not-found", `${file} has no cloud ${quote(name)}`, suggestion(name, [...clouds.keys()]));
  const layers = [clouds.get(name), cloudsIn("secure", env.OS_CLIENT_SECURE_FILE, env).clouds.get(name)].map(entriesOf);
  const flat = layers.flatMap((entries) => [...entries, ...entriesOf(new Map(entries).get("auth"))]);
  const texts = flat.flatMap(([key, value]) => (typeof value === "string" ? [[key.replaceAll("-", "_"), value]] : []));
  const [region] = entriesOf(new Map(flat).get("regions")).map(
    ([, value]) => Reflect.get(Object(value), "name") ?? value,
  );
  return { region_name: env.OS_REGION_NAME ?? region, ...Object.fromEntries(texts) };
}

function identityOf(settings: Settings, lacks: (key: string) => never): CloudLogin["identity"] {
  const get = (key: string): string | undefined => settings[key] || undefined;
  const domainOf = (kind: string): { id?: string; name?: string } => {
    const [id, name] = [get(`${kind}_domain_id`), get(`${kind}_domain_name`)];
    if (id || name) return id ? { id } : { name };
    const common = get("domain_name") ?? get("default_domain_name");
    return common
      ? { name: common }
      : { id: get("domain_id") ?? get("default_domain") ?? get("default_domain_id") ?? "default" };
  };
  const user = (): { id?: string; name?: string; domain?: { id?: string; name?: string } } =>
    get("user_id") ? { id: get("user_id") } : { name: get("username") ?? lacks("username"), domain: domainOf("user") };

  const type = get("auth_type") ?? (get("application_credential_secret") ? "v3applicationcredential" : "password");
  if (type === "v3applicationcredential") {
    const [id, secret] = [
      get("application_credential_id"),
      get("application_credential_secret") ?? lacks("application_credential_secret"),
    ];
    return {
      credential: id
        ? { id, secret }
        : { name: get("application_credential_name") ?? lacks("application_credential_id"), user: user(), secret },
    };
  }
  if (type !== "password" && type !== "v3password")
    throw new KeelsonError(
      "invalid",
      `Keelson cannot log in to a cloud with auth_type ${quote(type)}`,
      "Use a password or an application credential.",
    );
  const id = get("project_id") ?? get("tenant_id");
  const project = id
    ? { id }
    : { name: get("project_name") ?? get("tenant_name") ?? lacks("project_name"), domain: domainOf("project") };
  return { user: { ...user(), password: get("password") ?? lacks("password") }, project };
}

/** Nothing if no cloud is named and the environment has none. */
export function readCloudLogin(named: string | undefined, env: Environment = process.env): CloudLogin | undefined {
  const name = named ?? env.OS_CLOUD;
  if (!name && !env.OS_AUTH_URL) return;
  const variables = Object.entries(env).filter(([key]) => key.startsWith("OS_"));
  const settings: Settings = name
    ? { password: env.OS_PASSWORD, ...fromFiles(name, env) }
    : Object.fromEntries(variables.map(([key, value]) => [key.slice("OS_".length).toLowerCase(), value]));
  const spell = (key: string): string => (name ? `${key} of the cloud ${quote(name)}` : `OS_${key.toUpperCase()}`);
  const lacks = (key: string): never => {
    throw new KeelsonError("invalid", `${spell(key)} is not set`);
  };
  if (settings.cert)
    throw new KeelsonError("invalid", `Keelson cannot use a client certificate, as ${spell("cert")} asks`);
  let ca: string | undefined;
  try {
    ca = settings.cacert ? readFileSync(settings.cacert.replace(/^~(?=\/)/, homedir), "utf8") : undefined;
  } catch (error) {
    throw new KeelsonError(
      "invalid",
      `cannot read ${settings.cacert} (${errnoOf(error)}), which is ${spell("cacert")}`,
    );
  }
  const { data, error } = cloudLoginSchema.safeParse({
    authUrl: settings.auth_url || lacks("auth_url"),
    identity: identityOf(settings, lacks),
    region: settings.region_name || undefined,
    interface: (settings.interface || settings.endpoint_type || "public").replace(/URL$/, ""),
    ca,
    verify: !/^(false|no|off|0)$/i.test(settings.verify ?? "") && !/^(true|yes|on|1)$/i.test(settings.insecure ?? ""),
  });
  if (data) return data;
  throw new KeelsonError(
    "invalid",
    `${spell(String(error.issues[0]?.path[0]).replace("authUrl", "auth_url"))} is not valid`,
  );
}

export function cloudLoginFor({ provider }: Spec): CloudLogin | undefined {
  return provider.type === "openstack" ? readCloudLogin(provider.cloud) : undefined;
}
