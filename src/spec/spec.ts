import type * as z from "zod";
import { formatCidr, parseCidr } from "../basics/cidr.ts";
import { parseDestination, parseEndpoint } from "../basics/endpoints.ts";
import { formatTaint, labelKeyProblem, labelValueProblem, parseTaint } from "../basics/label-syntax.ts";
import { applicationName, clusterName, isDnsName, maxNameLength } from "../basics/names.ts";
import { parseSize } from "../basics/size.ts";
import { quote } from "../basics/suggest.ts";
import { cloudName, groupSettings } from "./cloud-settings.ts";
import { choice, deferred, either, flag, integer, list, map, section, text } from "./fields.ts";
import { operatorsSchema } from "./operators.ts";
import { providerSchema } from "./provider.ts";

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

const nodeGroup = section({
  role: choice(["control-plane", "worker"], {
    aliases: { manager: "control-plane", master: "control-plane" },
  }).describe("What the group's machines do. Exactly one group is the control plane."),
  count: integer(0, 5000).optional().describe("How many machines. Default: 1, or as many as there are hosts."),
  hosts: list(host).optional().describe("With the ssh provider: the group's hosts, each as [user@]host[:port]."),
  labels: map(text(labelKeyProblem), text(labelValueProblem)).default({}).describe("Labels for each node."),
  taints: list(taint).default([]).describe("Taints for each node, as key=value:Effect."),
  maxUnavailable: either(integer(1, 5000), percentage, (input) => String(input).endsWith("%"))
    .default(1)
    .describe("How many machines, or what percentage, a change may disrupt at once."),
  autoRepair: flag().default(false).describe("Replace a machine that stays dead."),
  autoRepairLosesData: flag()
    .optional()
    .describe("Let autoRepair replace a machine that holds volumes, and lose them."),
  config: map(text(), text()).default({}).describe("Options of the group's charm."),
  flavor: cloudName.optional().describe("On OpenStack: the flavor of new servers."),
  image: cloudName.optional().describe("On OpenStack: the image of new servers."),
  volumeSize: size.optional().describe("On OpenStack: a volume for each new server's images and containers."),
  settings: groupSettings.optional(),
}).transform(({ role, count, ...rest }) => ({ role, count: count ?? rest.hosts?.length ?? 1, ...rest }));

const proxyUrl = text((value) =>
  /^https?:\/\/[!#-&(-[\]-_a-~]+$/.test(value) && URL.canParse(value)
    ? undefined
    : "is not a URL such as http://proxy.example:3128. Percent-encode odd characters in a password.",
);
const exemption = text((value) =>
  /^[\w.*:/-]+$/.test(value) ? undefined : `${quote(value)} is not a name, a .domain, an address or a range.`,
);
const commaSeparated = text()
  .transform((value): unknown => value.split(/[\s,]+/).filter(Boolean))
  .pipe(list(exemption));

const proxy = deferred(() =>
  section({
    http: proxyUrl.optional().describe("The proxy for http:// addresses."),
    https: proxyUrl.optional().describe("The proxy for https:// addresses."),
    noProxy: either(list(exemption), commaSeparated, (input) => typeof input === "string")
      .default([])
      .describe("What else is reached directly, besides the cluster's own nodes, ranges and domain."),
  }),
);

export const networkDefaults = { serviceCidr: "10.96.0.0/16", dnsDomain: "cluster.local" } as const;

/** Plain routes need the nodes to share a link, which only local machines are sure to do. */
export const defaultNetwork = (provider: string): "bridge" | "vxlan" => (provider === "local" ? "bridge" : "vxlan");

const networkName = choice(["bridge", "vxlan"]);

const network = section({
  cni: either(choice(["bridge", "vxlan", "none"]), list(networkName), Array.isArray)
    .optional()
    .describe("The pod network, or a list of them. Default: bridge on local machines, and vxlan elsewhere."),
  defaultCni: networkName.optional().describe("Which of several networks pods use. Default: the first by name."),
  podCidr: range(24).default("10.244.0.0/16").describe("Pod addresses. Each node takes a /24."),
  serviceCidr: range(28).default(networkDefaults.serviceCidr).describe("Service addresses."),
  dnsDomain: text((value) => (isDnsName(value) ? undefined : `${quote(value)} is not a lower-case DNS name.`))
    .default(networkDefaults.dnsDomain)
    .describe("The cluster's DNS domain."),
  apiEndpoint: text((value) => (parseEndpoint(value) ? undefined : `${quote(value)} is not a host or host:port.`))
    .optional()
    .describe("A name or address of yours that leads to the API servers, as host or host:port."),
  proxy: proxy.optional().describe("An HTTP proxy, through which machines get packages and images."),
});

const applicationKey = name(applicationName, "with a letter first and in every part");

const application = deferred(() =>
  section({
    charm: text((value) =>
      /^(ch|cs):/.test(value) || value === ""
        ? "must be a directory or a .charm file. Keelson does not use Charmhub."
        : undefined,
    ).describe("The charm's directory or .charm file, from this file's directory."),
    to: text().optional().describe("The node group that it runs on. Default: the first group of workers."),
    scale: integer(0, 5000)
      .optional()
      .describe("How many units, or pods. Default: a unit on each machine of the group, or one pod."),
    options: map(text(), text()).default({}).describe("Options of the charm."),
    storagePool: text()
      .optional()
      .describe("For a Kubernetes charm: its operator's pool, in place of operators.storage."),
  }),
);

const relation = list(
  text((value) =>
    /^[^\s:]+(:[^\s:]+)?$/.test(value) ? undefined : `${quote(value)} is not like app or app:endpoint.`,
  ),
);

export const specSchema = section({
  apiVersion: choice(["keelson/v1"]).default("keelson/v1"),
  name: name(clusterName, "with no hyphen at either end").describe("The cluster's name."),
  engine: choice(["kubernetes", "swarm"]).default("kubernetes"),
  version: text((value) =>
    /^v?(0|[1-9]\d*)(\.(0|[1-9]\d*)){1,2}$/.test(value) ? undefined : `${quote(value)} is not like 1.34 or 1.34.3.`,
  )
    .overwrite((value) => value.replace(/^v/, ""))
    .optional()
    .describe("The Kubernetes version, as 1.34 or 1.34.3."),
  provider: providerSchema.prefault("local").describe("Where machines come from."),
  nodeGroups: map(applicationKey, nodeGroup).default({}).describe("Machines of one role and shape, by name."),
  network: network.prefault({}),
  operators: operatorsSchema.optional().describe("Settings for the operators of Kubernetes charms."),
  applications: map(applicationKey, application).optional().describe("Charms of your own to run, by name."),
  relations: list(relation).optional().describe("Pairs of applications, each as app or app:endpoint."),
}).transform(({ network: { cni, ...rest }, operators, applications, relations, ...spec }) => ({
  ...spec,
  network: { cni: cni ?? defaultNetwork(spec.provider.type), ...rest },
  ...(Object.keys(operators ?? {}).length > 0 && { operators }),
  ...(Object.keys(applications ?? {}).length > 0 && { applications }),
  ...((relations ?? []).length > 0 && { relations }),
}));

/** A cluster file with its defaults filled in. */
export type Spec = z.output<typeof specSchema>;
export type NodeGroup = Spec["nodeGroups"][string];

export type Path = readonly (string | number)[];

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
