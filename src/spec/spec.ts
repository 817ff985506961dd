import type * as z from "zod";
import { formatCidr, parseAddress, parseCidr } from "../basics/cidr.ts";
import { parseDestination, parseEndpoint } from "../basics/endpoints.ts";
import { formatTaint, labelKeyProblem, labelValueProblem, parseTaint } from "../basics/label-syntax.ts";
import { applicationName, clusterName, isDnsName, maxNameLength } from "../basics/names.ts";
import { parseSize } from "../basics/size.ts";
import { quote } from "../basics/suggest.ts";
import type { Path } from "../basics/yaml/source.ts";
import { type AddonField, addonFields, addonShape, addonsSection } from "./addon-fields.ts";
import { cloudName, groupSettings } from "./cloud-settings.ts";
import type { WithContents } from "./contents.ts";
import { choice, deferred, either, flag, integer, list, map, section, text } from "./fields.ts";
import { operatorsSchema } from "./operators.ts";
import type { WithOrigins } from "./policy/origins.ts";
import { type FieldPolicy, hints, policies, type Surroundings } from "./policy/policy.ts";
import { providerSchema } from "./provider.ts";
import { proxySchema } from "./proxy.ts";
import { backupsSchema } from "./settings/backups.ts";
import { charmInputFields } from "./settings/charm-inputs.ts";
import { charmhubFields, charmProblem } from "./settings/charmhub.ts";
import { chartFields } from "./settings/charts.ts";
import { kubernetesSchema } from "./settings/kubernetes.ts";
import { machineSettings } from "./settings/node-group.ts";
import { registriesSchema } from "./settings/registries.ts";
import { secretsSchema } from "./settings/secrets.ts";

function name(pattern: RegExp, rule: string): z.ZodString {
  return text((value) =>
    value.length <= maxNameLength && pattern.test(value)
      ? undefined
      : `${quote(value)} is not a valid name. Use up to ${maxNameLength} lower-case letters, digits and hyphens, ${rule}.`,
  );
}

function range(longest: number): z.ZodString {
  return text((value) => {
    const cidr = parseCidr(value);
    if (!cidr) return `${quote(value)} is not an IPv4 range such as 10.244.0.0/16.`;
    if (formatCidr(cidr) !== value) return `${value} does not start its range. Did you mean ${formatCidr(cidr)}?`;
    return cidr.prefix > longest ? `${value} is too small. Use a /${longest} or larger.` : undefined;
  });
}

const nodePortRange = text((value) => {
  const cidr = parseCidr(value);
  if (!cidr) return `${quote(value)} is not an IPv4 range such as 192.0.2.0/24, or 0.0.0.0/0 for every address.`;
  if (formatCidr(cidr) !== value) return `${value} does not start its range. Did you mean ${formatCidr(cidr)}?`;
  return value.startsWith("127.") ? `${value} is on loopback, where no NodePort can answer. Remove it.` : undefined;
});

const taint = text((value) => {
  const parsed = parseTaint(value);
  return typeof parsed === "string" ? parsed : undefined;
}).overwrite((value) => {
  const parsed = parseTaint(value);
  return typeof parsed === "string" ? value : formatTaint(parsed);
});

const percentage = text((value) =>
  /^([1-9]\d?|100)%$/.test(value) ? undefined : `${quote(value)} is not a percentage from 1% to 100%.`,
);

const host = text((value) =>
  parseDestination(value) ? undefined : `${quote(value)} is not a host. Write it as host, user@host or user@host:port.`,
);

const size = text((value) =>
  parseSize(value)
    ? undefined
    : `${quote(value)} is not a size with a unit, such as 50Gi (powers of 1024) or 50G (of 1000).`,
);

/** The options of a group's charm that cannot make a machine run anything new. */
const routineOptions = ["labels", "taints", "gpu", "cloud", "max-pods", "drain-timeout"];

function optionPolicy(option: string): Partial<FieldPolicy> {
  // Keelson cannot tell which of a program's flags are secret, so it takes them all to be.
  if (option.endsWith("extra-args")) return { secret: true };
  return routineOptions.includes(option) ? { access: "write" } : {};
}

const inSwarm = ({ engine }: Surroundings): boolean => engine === "swarm";
const inExistingCluster = ({ provider }: Surroundings): boolean => provider.type === "existing";

const nodeGroup = section({
  role: choice(["control-plane", "worker"], {
    aliases: { manager: "control-plane", master: "control-plane" },
  })
    .describe("What the group's machines do. Exactly one group is the control plane.")
    .register(policies, { access: "admin", fixed: true, secret: false }),
  count: integer(0, 5000)
    .optional()
    .describe("How many machines. Default: 1, or as many as there are hosts.")
    .register(policies, { access: "write", fixed: false, secret: false })
    .register(hints, { omitted: ({ section }) => Reflect.get(section, "hosts") !== undefined }),
  // A host that is new to the cluster needs a superuser besides, since the controller logs in to it with its own keys.
  hosts: list(host)
    .optional()
    .describe("With the ssh provider: the group's hosts, each as [user@]host[:port].")
    .register(policies, { access: "write", fixed: false, secret: false })
    .register(hints, { unordered: true }),
  labels: map(text(labelKeyProblem), text(labelValueProblem))
    .default({})
    .describe("Labels for each node.")
    .register(policies, { access: "write", fixed: false, secret: false }),
  taints: list(taint)
    .default([])
    .describe("Taints for each node, as key=value:Effect.")
    .register(policies, { access: "write", fixed: false, secret: false })
    .register(hints, { omitted: inSwarm }),
  maxUnavailable: either(integer(1, 5000), percentage, (input) => String(input).endsWith("%"))
    .default(1)
    .describe("How many machines, or what percentage, a change may disrupt at once.")
    .register(policies, { access: "write", fixed: false, secret: false }),
  autoRepair: flag()
    .default(false)
    .describe("Replace a machine that stays dead.")
    .register(policies, { access: "write", fixed: false, secret: false }),
  autoRepairLosesData: flag()
    .optional()
    .describe("Let autoRepair replace a machine that holds volumes, and lose them.")
    .register(policies, { access: "admin", fixed: false, secret: false }),
  config: map(text(), text())
    .default({})
    .describe("Options of the group's charm.")
    .register(policies, { access: "admin", fixed: false, secret: false, forKey: optionPolicy }),
  flavor: cloudName
    .optional()
    .describe("On OpenStack: the flavor of new servers.")
    .register(policies, { access: "admin", fixed: false, secret: false })
    .register(hints, { forNewMachines: true }),
  image: cloudName
    .optional()
    .describe("On OpenStack: the image of new servers.")
    .register(policies, { access: "admin", fixed: false, secret: false })
    .register(hints, { forNewMachines: true }),
  volumeSize: size
    .optional()
    .describe("On OpenStack: a volume for each new server's images and containers.")
    .register(policies, { access: "admin", fixed: false, secret: false })
    .register(hints, { forNewMachines: true }),
  settings: groupSettings.optional(),
  ...machineSettings,
}).transform(({ role, count, ...rest }) => ({ role, count: count ?? rest.hosts?.length ?? 1, ...rest }));

export const networkDefaults = { serviceCidr: "10.96.0.0/16", dnsDomain: "cluster.local" } as const;

/** Plain routes need the nodes to share a link, which only local machines are sure to do. */
export const defaultNetwork = (provider: string): "bridge" | "vxlan" => (provider === "local" ? "bridge" : "vxlan");

const networkName = choice(["bridge", "vxlan"]);

const networkFields = {
  cni: either(choice(["bridge", "vxlan", "none"]), list(networkName), Array.isArray)
    .optional()
    .describe("The pod network, or a list of them. Default: bridge on local machines, and vxlan elsewhere.")
    .register(policies, { access: "admin", fixed: (from, to) => from === "none" || to === "none", secret: false })
    .register(hints, { omitted: inSwarm }),
  defaultCni: networkName
    .optional()
    .describe("Which of several networks pods use. Default: the first by name.")
    .register(policies, { access: "admin", fixed: false, secret: false })
    .register(hints, { omitted: inSwarm }),
  podCidr: range(24)
    .default("10.244.0.0/16")
    .describe("Pod addresses. Each node takes a /24.")
    .register(policies, { access: "admin", fixed: true, secret: false }),
  serviceCidr: range(28)
    .default(networkDefaults.serviceCidr)
    .describe("Service addresses.")
    .register(policies, { access: "admin", fixed: true, secret: false })
    .register(hints, { omitted: inSwarm }),
  dnsDomain: text((value) => (isDnsName(value) ? undefined : `${quote(value)} is not a lower-case DNS name.`))
    .default(networkDefaults.dnsDomain)
    .describe("The cluster's DNS domain.")
    .register(policies, { access: "admin", fixed: true, secret: false })
    .register(hints, { omitted: inSwarm }),
  apiAddress: text((value) =>
    value === "auto" || parseAddress(value) !== undefined
      ? undefined
      : `${quote(value)} is not an IPv4 address such as 192.0.2.10, or auto.`,
  )
    .optional()
    .describe("A free address in the control planes' network, which floats among them. On local machines, also `auto`.")
    .register(policies, { access: "admin", fixed: false, secret: false })
    .register(hints, { consequence: "get kubeconfigs again afterwards" }),
  apiEndpoint: text((value) => (parseEndpoint(value) ? undefined : `${quote(value)} is not a host or host:port.`))
    .optional()
    .describe("A name or address of yours that leads to the API servers, as host or host:port.")
    .register(policies, { access: "admin", fixed: false, secret: false }),
  nodePortAddresses: list(nodePortRange)
    .optional()
    .describe("NodePorts answer on a node's addresses in these ranges. Default: only on the node's own address.")
    .register(policies, { access: "admin", fixed: false, secret: false })
    .register(hints, { unordered: true, omitted: inSwarm }),
  proxy: proxySchema.optional().describe("An HTTP proxy, through which machines get packages and images."),
};

const applicationKey = name(applicationName, "with a letter first and in every part");

const application = deferred(() =>
  section({
    // This is only where the file's author keeps the charm. A change of its content is judged apart.
    charm: text(charmProblem)
      .describe("The charm's directory or .charm file, from this file's directory, or ch:NAME for one on Charmhub.")
      .register(policies, { access: "write", fixed: false, secret: false }),
    ...charmhubFields(),
    to: text()
      .optional()
      .describe("The node group that it runs on. Default: the first group of workers.")
      .register(policies, { access: "admin", fixed: false, secret: false }),
    scale: integer(0, 5000)
      .optional()
      .describe("How many units, or pods. Default: a unit on each machine of the group, or one pod.")
      .register(policies, { access: "write", fixed: false, secret: false }),
    // Keelson cannot tell which of a charm's options are secret, so it takes them all to be.
    options: map(text(), text())
      .default({})
      .describe("Options of the charm.")
      .register(policies, { access: "write", fixed: false, secret: true }),
    ...charmInputFields(),
    storagePool: text()
      .optional()
      .describe("For a Kubernetes charm: its operator's pool, in place of operators.storage.")
      .register(policies, { access: "admin", fixed: false, secret: false }),
  }),
);

const relation = list(
  text((value) =>
    /^[^\s:]+(:[^\s:]+)?$/.test(value) ? undefined : `${quote(value)} is not like app or app:endpoint.`,
  ),
);

const clusterFields = {
  apiVersion: choice(["keelson/v1"])
    .default("keelson/v1")
    .register(policies, { access: "admin", fixed: false, secret: false }),
  name: name(clusterName, "with no hyphen at either end")
    .describe("The cluster's name.")
    .register(policies, { access: "admin", fixed: false, secret: false }),
  engine: choice(["kubernetes", "swarm"])
    .default("kubernetes")
    .register(policies, { access: "admin", fixed: true, secret: false }),
  version: text((value) =>
    /^v?(0|[1-9]\d*)(\.(0|[1-9]\d*)){1,2}$/.test(value) ? undefined : `${quote(value)} is not like 1.34 or 1.34.3.`,
  )
    .overwrite((value) => value.replace(/^v/, ""))
    .optional()
    .describe("The Kubernetes version, as 1.34 or 1.34.3.")
    .register(policies, { access: "write", fixed: false, secret: false }),
  provider: providerSchema.prefault("local").describe("Where machines come from."),
  nodeGroups: map(applicationKey, nodeGroup)
    .default({})
    .describe("Machines of one role and shape, by name.")
    .register(policies, { add: "write", remove: "write" })
    .register(hints, { inPlan: "name", omitted: inExistingCluster }),
};

const charmFields = {
  operators: operatorsSchema.optional().describe("Settings for the operators of Kubernetes charms."),
  applications: map(applicationKey, application)
    .optional()
    .describe("Charms of your own to run, by name.")
    .register(policies, { add: "admin", remove: "write" })
    .register(hints, { inPlan: "effects" }),
  relations: list(relation)
    .optional()
    .describe("Pairs of applications, each as app or app:endpoint.")
    .register(policies, { access: "write", fixed: false, secret: false })
    .register(hints, { inPlan: "effects" }),
  secrets: secretsSchema,
};

const hasEntries = (value: unknown): boolean => Object.keys(value ?? {}).length > 0;

function schemaWith(added: readonly AddonField[]) {
  const network = section({ ...networkFields, ...addonShape(added, "network") });
  return section({
    ...clusterFields,
    network: network.prefault({}).register(hints, { omitted: inExistingCluster }),
    registries: registriesSchema,
    kubernetes: kubernetesSchema
      .optional()
      .describe("Settings of Kubernetes' own programs.")
      .register(hints, { itemized: true }),
    ...addonsSection(added),
    ...addonShape(added, undefined),
    ...chartFields,
    backups: backupsSchema,
    ...charmFields,
  }).transform(
    ({
      network: { cni, ...rest },
      addons,
      charts,
      manifests,
      operators,
      applications,
      relations,
      secrets,
      ...spec
    }) => ({
      ...spec,
      network: { cni: cni ?? defaultNetwork(spec.provider.type), ...rest },
      ...(hasEntries(addons) && { addons }),
      ...(hasEntries(charts) && { charts }),
      ...(hasEntries(manifests) && { manifests }),
      ...(hasEntries(operators) && { operators }),
      ...(hasEntries(applications) && { applications }),
      ...(hasEntries(relations) && { relations }),
      ...(hasEntries(secrets) && { secrets }),
    }),
  );
}

type SpecSchema = ReturnType<typeof schemaWith>;

let built: { readonly added: readonly AddonField[]; readonly schema: SpecSchema } | undefined;

/** Returns the schema of the whole file, which includes the add-ons' fields. */
export function specSchema(): SpecSchema {
  const added = addonFields();
  if (built?.added !== added) built = { added, schema: schemaWith(added) };
  return built.schema;
}

/** A cluster file with its defaults filled in, and its references read. */
export type Spec = z.output<SpecSchema> & WithOrigins & WithContents;
export type NodeGroup = Spec["nodeGroups"][string];

/** Something wrong in a spec. With `onKey` it is the field's name that is wrong, not its value. */
export interface SpecProblem {
  readonly path: Path;
  readonly message: string;
  readonly onKey?: boolean;
  /** Another field that the problem may only follow from. */
  readonly given?: Path;
}

/** What `readyVersion` records. An engine whose programs are system packages has no version in the spec. */
export const releaseOf = ({ version }: Spec): string => version ?? "packaged";
