/** Lets an OpenID Connect provider's users into the Kubernetes API, with the access that their groups are given. */
import type { ClusterRoleBinding, RoleBinding } from "kubernetes-types/rbac/v1.js";
import { configDirectory } from "../../../../clients/kubernetes/kubeconfig.ts";
import type { Manifest } from "../../../../clients/kubernetes/objects.ts";
import { oidcBindingPrefix, writersNamespace } from "../../../../clients/kubernetes/user-bindings.ts";
import type { Context, Host } from "../../../../sdk/index.ts";
import { nodeReader } from "../roles.ts";
import { type Addition, flags } from "../services/service-parts.ts";

type Level = "read" | "write" | "admin";

export interface OidcSettings {
  readonly issuer: string;
  readonly clientId: string;
  readonly ca?: string;
  readonly usernameClaim: string;
  readonly groupsClaim: string;
  /** The level of each group, by the provider's name for it. */
  readonly access?: Readonly<Record<string, Level>>;
}

/** Every name from the provider gets this in front, so none can be one of Kubernetes' own, or of Keelson's. */
export const oidcPrefix = "oidc:";

/** These are all that the API server knows. Its default is the first alone. */
const signingAlgorithms = ["RS256", "RS384", "RS512", "ES256", "ES384", "ES512", "PS256", "PS384", "PS512"];

export const decodeOidc = (text: string): OidcSettings | undefined => (text ? JSON.parse(text) : undefined);

/** The server asks the provider for its keys in the background, so it starts and serves others while that is down. */
export function oidcLogins(settings: OidcSettings | undefined): Addition {
  if (!settings) return { flags: [], files: [] };
  const authority = settings.ca && { path: `${configDirectory}/oidc-ca.pem`, content: settings.ca, mode: 0o600 };
  return {
    files: authority ? [authority] : [],
    flags: flags({
      "oidc-issuer-url": settings.issuer,
      "oidc-client-id": settings.clientId,
      "oidc-username-claim": settings.usernameClaim,
      "oidc-username-prefix": oidcPrefix,
      "oidc-groups-claim": settings.groupsClaim,
      "oidc-groups-prefix": oidcPrefix,
      "oidc-signing-algs": signingAlgorithms.join(),
      ...(authority && { "oidc-ca-file": authority.path }),
    }),
  };
}

const apiGroup = "rbac.authorization.k8s.io";

/** A level gives a group what it gives a user of the controller's. A binding that would name no group is left out. */
export function groupBindings(settings: OidcSettings | undefined): Manifest[] {
  const binding = (name: string, role: string, levels: readonly Level[]): Manifest<ClusterRoleBinding> => ({
    apiVersion: `${apiGroup}/v1`,
    kind: "ClusterRoleBinding",
    metadata: { name: oidcBindingPrefix + name },
    roleRef: { apiGroup, kind: "ClusterRole", name: role },
    subjects: Object.entries(settings?.access ?? {})
      .filter(([, level]) => levels.includes(level))
      .map(([group]) => ({ apiGroup, kind: "Group", name: oidcPrefix + group })),
  });
  const writers: Manifest<RoleBinding> = {
    ...binding("writers", "edit", ["write"]),
    kind: "RoleBinding",
    metadata: { name: `${oidcBindingPrefix}writers`, namespace: writersNamespace },
  };
  return [
    binding("admins", "cluster-admin", ["admin"]),
    binding("readers", "view", ["read", "write"]),
    binding("readers:nodes", nodeReader, ["read", "write"]),
    writers,
  ].filter(({ subjects }) => subjects?.length);
}

/** The API server trusts the host's authorities, and not those that Node.js carries. */
const hostAuthorities = (host: Host): string | undefined =>
  host.read("/etc/ssl/certs/ca-certificates.crt") ?? host.read("/etc/pki/tls/certs/ca-bundle.crt");

function issuerIn(body: string): unknown {
  try {
    return JSON.parse(body).issuer;
  } catch {
    return;
  }
}

async function providerProblem(host: Host, { issuer, ca = hostAuthorities(host) }: OidcSettings): Promise<string> {
  const url = `${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`;
  const { status, body } = await host.request({ url, tls: { ca: ca ?? "" }, timeout: 3000 });
  if (status === 0) return `${issuer} cannot be reached (${body})`;
  // The API server follows a redirect, and this request does not.
  if (status >= 300 && status < 400) return "";
  const named = status === 200 && issuerIn(body);
  if (typeof named !== "string") return `${url} answers ${status}, and not with a provider's settings`;
  return named === issuer ? "" : `the provider calls itself ${JSON.stringify(named.slice(0, 200))}, and not ${issuer}`;
}

interface LastLook {
  readonly provider: string;
  readonly at: number;
  readonly problem: string;
}

const lookInterval = 60_000;

/** To `kubectl`, a provider that the API server cannot use looks just like a bad token. So `status` says why. */
export async function watchProvider(
  { afresh, host, log, memory }: Pick<Context, "afresh" | "host" | "log" | "memory">,
  settings: OidcSettings | undefined,
): Promise<void> {
  if (!settings) return;
  const provider = `${settings.issuer} ${settings.ca}`;
  let look = memory.get("oidc") as LastLook | undefined;
  if (afresh || look?.provider !== provider || host.now() - look.at >= lookInterval) {
    look = { provider, problem: await providerProblem(host, settings), at: host.now() };
    memory.set("oidc", look);
  }
  if (look.problem) log.warn(`logins through kubernetes.oidc may fail, since ${look.problem}`);
}
