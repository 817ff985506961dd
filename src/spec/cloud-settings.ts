/** An OpenStack cluster's `settings`, which Magnum calls labels. */
import type * as z from "zod";
import { formatCidr, parseAddress, parseCidr } from "../basics/cidr.ts";
import { quote } from "../basics/suggest.ts";
import { choice, deferred, section, text } from "./fields.ts";
import { hints, policies } from "./policy/policy.ts";

export const defaultSubnet = "10.0.0.0/24";
export const itemsOf = (list = ""): string[] =>
  list
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean);

export const allowedRangesOf = (settings: { allowed_cidrs?: string }): string[] =>
  itemsOf(settings.allowed_cidrs ?? "0.0.0.0/0");

/** The name or id of something in the cloud. */
export const cloudName: z.ZodString = text((value) =>
  /^\P{Cc}{1,255}$/u.test(value) ? undefined : `${quote(value)} is not a name or an id.`,
);

function isRange(value: string): boolean {
  const cidr = parseCidr(value);
  return !!cidr && formatCidr(cidr) === value;
}

function each(isValid: (item: string) => boolean, what: string): z.ZodString {
  return text((value) =>
    itemsOf(value).length > 0 && itemsOf(value).every(isValid)
      ? undefined
      : `${quote(value)} is not ${what}, separated by commas.`,
  );
}

const truth = text((value) =>
  /^(true|false|yes|no|on|off|1|0)$/i.test(value) ? undefined : `${quote(value)} is not true or false.`,
);

/** A group and the cluster both have these. Only the cluster's bear on what the provider has already made. */
const shared = (of: "group" | "cluster") => ({
  availability_zone: cloudName
    .optional()
    .describe("Where servers are made.")
    .register(policies, { access: "admin", fixed: false, secret: false })
    .register(hints, { forNewMachines: true, realigns: of === "cluster" }),
  boot_volume_size: text((value) =>
    /^(0|[1-9]\d{0,5})$/.test(value) ? undefined : `${quote(value)} is not a whole number of GiB, such as 20.`,
  )
    .optional()
    .describe("Boot from a volume of this many GiB. Default: 0, which boots from the flavor's own disk.")
    .register(policies, { access: "admin", fixed: false, secret: false })
    .register(hints, { forNewMachines: true }),
  boot_volume_type: cloudName
    .optional()
    .describe("The Cinder type of the boot volumes.")
    .register(policies, { access: "admin", fixed: false, secret: false })
    .register(hints, { forNewMachines: true }),
  volume_availability_zone: text((value) =>
    /^\P{Cc}{0,255}$/u.test(value) ? undefined : `${quote(value)} is not the name of a zone.`,
  )
    .optional()
    .describe("Where volumes are made. Empty is Cinder's default. Default: the servers' zone, if Cinder has it.")
    .register(policies, { access: "admin", fixed: false, secret: false })
    .register(hints, { forNewMachines: true }),
  rexray_preempt: truth
    .optional()
    .describe("Kept for Magnum's clients. It has no effect.")
    .register(policies, { access: "admin", fixed: false, secret: false })
    .register(hints, { realigns: of === "cluster" }),
});

const perGroup = () => shared("group");

const perCluster = () => ({
  ...shared("cluster"),
  allowed_cidrs: each(isRange, "IPv4 ranges")
    .optional()
    .describe("Who may reach SSH and the API. Default: anyone.")
    .register(policies, { access: "admin", fixed: false, secret: false })
    .register(hints, { realigns: true }),
  create_timeout: text((value) =>
    /^[1-9]\d{0,3}$/.test(value) ? undefined : `${quote(value)} is not a number of minutes.`,
  )
    .optional()
    .describe("The minutes that Heat may take over one change. Default: 60.")
    .register(policies, { access: "admin", fixed: false, secret: false })
    .register(hints, { realigns: true }),
  dns_nameserver: each((item) => parseAddress(item) !== undefined, "IPv4 addresses")
    .optional()
    .describe("For a new network. Default: the cloud's.")
    .register(policies, { access: "admin", fixed: false, secret: false })
    .register(hints, { realigns: true }),
  docker_storage_driver: choice(["overlay2"], {
    aliases: { overlay: "overlay2" },
    unsupported: ["devicemapper", "btrfs", "zfs", "aufs"],
  })
    .optional()
    .describe("The only one that Keelson runs.")
    .register(policies, { access: "admin", fixed: false, secret: false })
    .register(hints, { realigns: true }),
  docker_volume_type: cloudName
    .optional()
    .describe("The Cinder type of the volumes.")
    .register(policies, { access: "admin", fixed: false, secret: false })
    .register(hints, { forNewMachines: true, realigns: true }),
  fixed_subnet_cidr: text((value) =>
    isRange(value) ? undefined : `${quote(value)} is not an IPv4 range such as ${defaultSubnet}.`,
  )
    .optional()
    .describe(`The range of a new network. Default: ${defaultSubnet}.`)
    .register(policies, { access: "admin", fixed: true, secret: false }),
  master_lb_floating_ip_enabled: truth
    .optional()
    .describe("Whether the balancer gets a floating IP. Default: as the servers do.")
    .register(policies, { access: "admin", fixed: true, secret: false }),
  nodes_affinity_policy: choice(["soft-anti-affinity", "anti-affinity", "soft-affinity", "affinity", "none"])
    .optional()
    .describe("Of each server group. With none, no server group is made.")
    .register(policies, { access: "admin", fixed: true, secret: false }),
  octavia_lb_algorithm: choice(["ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"])
    .optional()
    .describe("Of the balancer. Default: SOURCE_IP_PORT with OVN, else ROUND_ROBIN.")
    .register(policies, { access: "admin", fixed: true, secret: false }),
  octavia_provider: cloudName
    .optional()
    .describe("Of the balancer, such as amphora or ovn. Default: the cloud's.")
    .register(policies, { access: "admin", fixed: true, secret: false }),
  security_groups: each((item) => !/\p{Cc}/u.test(item), "names or ids")
    .optional()
    .describe("Further security groups for every server.")
    .register(policies, { access: "admin", fixed: false, secret: false })
    .register(hints, { realigns: true }),
  volume_driver: choice(["rexray", "cinder"])
    .optional()
    .describe("Kept for Magnum's clients. It has no effect.")
    .register(policies, { access: "admin", fixed: false, secret: false })
    .register(hints, { realigns: true }),
});

export const groupSettings = deferred(() => section(perGroup()));
export const clusterSettings = deferred(() => section(perCluster()));
export const settingNames = (of: "group" | "cluster"): string[] =>
  Object.keys(of === "group" ? perGroup() : perCluster());
