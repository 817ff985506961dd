/** What the API server writes to its audit log, unless the cluster file has a policy of its own. */
import { nodeGroup } from "../../../../interfaces/kube-control/terms.ts";
import { provisionerUser } from "../roles.ts";
import { nodeClientGroup } from "../tokens.ts";

export const auditPolicyType = { apiVersion: "audit.k8s.io/v1", kind: "Policy" } as const;
export const auditLevels = ["None", "Metadata", "Request", "RequestResponse"] as const;

interface GroupResources {
  readonly group?: string;
  readonly resources?: readonly string[];
  readonly resourceNames?: readonly string[];
}

/** The first rule that matches a request gives its level. A request must match each of the lists that a rule has. */
export interface AuditRule {
  readonly level: (typeof auditLevels)[number];
  readonly users?: readonly string[];
  readonly userGroups?: readonly string[];
  readonly verbs?: readonly string[];
  readonly resources?: readonly GroupResources[];
  readonly namespaces?: readonly string[];
  readonly nonResourceURLs?: readonly string[];
}

export interface AuditPolicy {
  readonly rules: readonly AuditRule[];
  readonly omitStages?: readonly string[];
}

interface Callers {
  readonly users?: readonly string[];
  readonly groups: readonly string[];
}

const reads = ["get", "list", "watch"];
const writes = ["create", "update", "patch", "delete", "deletecollection"];
const core = (...resources: string[]): GroupResources => ({ group: "", resources });
const secrets = [core("secrets")];
const serviceAccountTokens = [core("serviceaccounts/token")];
const tokenReviews = { group: "authentication.k8s.io", resources: ["tokenreviews"] };
const controllerManager = "system:kube-controller-manager";

/** Programs write these all the time, whether or not anything has changed. */
const heartbeats: readonly GroupResources[] = [
  core("events", "*/status"),
  { group: "coordination.k8s.io", resources: ["leases"] },
  { group: "events.k8s.io" },
  { group: "authorization.k8s.io" },
  { group: "apiregistration.k8s.io", resources: ["*/status"] },
  { group: "apps", resources: ["*/status"] },
  { group: "autoscaling", resources: ["*/status"] },
  tokenReviews,
];

/** A rule that named both users and groups would match only those who are in both, so this makes one for each. */
function unlogged({ users, groups }: Callers, requests: Pick<AuditRule, "verbs" | "resources">): AuditRule[] {
  const ofGroups: AuditRule = { level: "None", userGroups: groups, ...requests };
  return users ? [{ level: "None", users, ...requests }, ofGroups] : [ofGroups];
}

/** The identities under which the add-ons do their routine work. */
export interface AddonCallers {
  /** These are the groups of their services on the nodes. */
  readonly groups: readonly string[];
  /** These service accounts keep a watch on Secrets, and renew it every few minutes. */
  readonly secretWatchers: readonly { readonly namespace: string; readonly name: string }[];
}

/**
 * It logs all that people do and every change that programs make, and nothing while a cluster is idle. No body is logged
 * but those of roles and their bindings.
 */
export function defaultAuditPolicy(addons: AddonCallers): AuditPolicy {
  // Keelson compares what it has applied with the cluster twice a minute. Its agents are the group system:masters.
  const keelson = { users: [provisionerUser], groups: ["system:masters"] };
  const tokenFetchers = { users: [controllerManager], groups: [nodeGroup] };
  const accounts = addons.secretWatchers.map(({ namespace, name }) => `system:serviceaccount:${namespace}:${name}`);
  const secretWatchers = {
    users: [controllerManager, ...accounts],
    groups: [nodeGroup, "system:serviceaccounts:kube-system"],
  };
  const programs = {
    users: [controllerManager, "system:kube-scheduler", "system:kube-proxy"],
    groups: [nodeGroup, nodeClientGroup, "system:serviceaccounts", ...addons.groups],
  };
  const ways = core("pods/exec", "pods/attach", "pods/portforward", "pods/proxy", "services/proxy", "nodes/proxy");
  const routine = ["/healthz*", "/livez*", "/readyz*", "/version*", "/api*", "/openapi*"];
  return {
    omitStages: ["RequestReceived"],
    rules: [
      { level: "None", users: ["system:apiserver"] },
      { level: "None", nonResourceURLs: routine },
      // A request that opens a stream into a pod may have the verb `get`, so this comes before the rules for reads.
      { level: "Metadata", resources: [ways] },
      ...unlogged(keelson, { verbs: reads }),
      ...unlogged(secretWatchers, { verbs: ["watch"], resources: secrets }),
      ...unlogged(tokenFetchers, { resources: serviceAccountTokens }),
      { level: "Metadata", resources: [...secrets, ...serviceAccountTokens] },
      ...unlogged(programs, { verbs: reads }),
      ...unlogged(programs, { verbs: ["create", "update", "patch"], resources: heartbeats }),
      { level: "Request", verbs: writes, resources: [{ group: "rbac.authorization.k8s.io" }] },
      { level: "Metadata" },
    ],
  };
}

/** For each resource whose bodies hold a secret, the levels at which that is logged. */
const sensitive = [
  { group: "", resource: "secrets", levels: ["Request", "RequestResponse"] },
  { group: "", resource: "serviceaccounts/token", levels: ["RequestResponse"] },
  { group: tokenReviews.group, resource: "tokenreviews", levels: ["Request", "RequestResponse"] },
];

/** Returns the entries of a rule's `resources` that match a resource. A rule with none matches them all. */
function entriesFor({ resources = [], nonResourceURLs = [] }: AuditRule, group: string, resource: string) {
  if (resources.length === 0) return nonResourceURLs.length === 0 ? [{ resourceNames: [] }] : [];
  const [kind, part] = resource.split("/");
  const patterns = ["*", resource, `${kind}/*`, ...(part ? [`*/${part}`] : [])];
  return resources.filter(
    (entry) =>
      [group, "*"].includes(entry.group ?? "") &&
      (!entry.resources?.length || entry.resources.some((each) => patterns.includes(each))),
  );
}

/** Tells whether some request could put the contents of a Secret, or a token, in the log. */
export function mayLogSecrets({ rules }: AuditPolicy): boolean {
  return sensitive.some(({ group, resource, levels }) => {
    for (const rule of rules) {
      const entries = entriesFor(rule, group, resource);
      if (entries.length > 0 && levels.includes(rule.level)) return true;
      const isForAll = [rule.users, rule.userGroups, rule.verbs, rule.namespaces].every((list) => !list?.length);
      if (isForAll && entries.some(({ resourceNames }) => !resourceNames?.length)) return false;
    }
    return false;
  });
}
