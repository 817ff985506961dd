/** Finds cloud credentials where OpenStack's own clients do: in clouds.yaml, or in the `OS_` variables. */
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { refuseReplaced } from "../../basics/decode.ts";
import { errnoOf, KeelsonError } from "../../basics/errors.ts";
import { quote } from "../../basics/suggest.ts";
import { meansFalse, meansTrue } from "../../basics/yaml/foreign.ts";
import { type CloudLogin, cloudLoginSchema } from "../../spec/cloud-login.ts";
import type { Spec } from "../../spec/spec.ts";
import { type Environment, readCloudEntry, type Settings } from "./cloud-entry.ts";

/** Settings that would change who logs in, or where requests go, each with what it asks for. */
const unsupported = {
  cert: "a client certificate",
  trust_id: "a trust",
  system_scope: "a login to the whole system",
  orchestration_endpoint_override: "another Heat than the catalog's",
  orchestration_endpoint: "another Heat than the catalog's",
  orchestration_service_name: "a Heat that is chosen by its name",
  orchestration_service_type: "a Heat of another service type",
};

function identityOf(settings: Settings, lacks: (key: string) => never): CloudLogin["identity"] {
  const get = (key: string): string | undefined => settings[key] || undefined;
  const domainOf = (kind: string): { id?: string; name?: string } => {
    const id = get(`${kind}_domain_id`);
    const name = get(`${kind}_domain_name`);
    if (id || name) return id ? { id } : { name };
    const common = get("domain_name") ?? get("default_domain_name");
    return common
      ? { name: common }
      : { id: get("domain_id") ?? get("default_domain") ?? get("default_domain_id") ?? "default" };
  };
  const user = (): { id?: string; name?: string; domain?: { id?: string; name?: string } } =>
    get("user_id") ? { id: get("user_id") } : { name: get("username") ?? lacks("username"), domain: domainOf("user") };

  const type =
    get("auth_type") ??
    get("auth_plugin") ??
    (get("application_credential_secret") ? "v3applicationcredential" : "password");
  if (type === "v3applicationcredential") {
    const id = get("application_credential_id");
    const secret = get("application_credential_secret") ?? lacks("application_credential_secret");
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

function fromVariables(env: Environment): Settings {
  const variables = Object.entries(env).filter(([key]) => key.startsWith("OS_"));
  for (const [key, value = ""] of variables) refuseReplaced(value, key);
  return Object.fromEntries(variables.map(([key, value]) => [key.slice("OS_".length).toLowerCase(), value]));
}

function readAuthority(path: string, setting: string): string {
  try {
    return readFileSync(path.replace(/^~(?=\/)/, homedir), "utf8");
  } catch (error) {
    throw new KeelsonError("invalid", `cannot read ${path} (${errnoOf(error)}), which is ${setting}`);
  }
}

/** Returns nothing if no cloud is named and the environment has none. */
export function readCloudLogin(named: string | undefined, env: Environment = process.env): CloudLogin | undefined {
  const chosen = named ?? env.OS_CLOUD;
  // OpenStack's clients give the variables a name, as if they were one more entry.
  const name = env.OS_AUTH_URL && chosen === (env.OS_CLOUD_NAME ?? "envvars") ? undefined : chosen;
  if (!name && !env.OS_AUTH_URL) return;
  const settings: Settings = name
    ? { ...fromVariables({ OS_PASSWORD: env.OS_PASSWORD }), ...readCloudEntry(name, env) }
    : fromVariables(env);
  const spell = (key: string): string => (name ? `${key} of the cloud ${quote(name)}` : `OS_${key.toUpperCase()}`);
  const lacks = (key: string): never => {
    throw new KeelsonError("invalid", `${spell(key)} is not set`);
  };
  for (const [key, what] of Object.entries(unsupported))
    if (settings[key]) throw new KeelsonError("invalid", `Keelson cannot use ${what}, as ${spell(key)} asks`);

  const verify = settings.verify || "true";
  // In place of a boolean, `verify` may be the path of the authority.
  const authority = settings.cacert || meansTrue(verify) || meansFalse(verify) ? "cacert" : "verify";
  const caPath = settings[authority];
  // The cluster is where its Heat is, so Heat's settings come before the common ones, and hold for every service.
  const forHeat = (...keys: string[]): string | undefined =>
    [...keys.map((key) => `orchestration_${key}`), ...keys].map((key) => settings[key]).find(Boolean);
  const { data, error } = cloudLoginSchema.safeParse({
    authUrl: settings.auth_url || lacks("auth_url"),
    identity: identityOf(settings, lacks),
    region: forHeat("region_name"),
    interface: (forHeat("interface", "endpoint_type") ?? "public").replace(/URL$/, ""),
    ca: caPath ? readAuthority(caPath, spell(authority)) : undefined,
    verify: !meansFalse(verify) && !meansTrue(settings.insecure ?? ""),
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
