/** An entry of `nodeGroups`: machines of one role and shape. */
import { parseDestination } from "../../basics/endpoints.ts";
import { formatTaint, labelKeyProblem, labelValueProblem, parseTaint } from "../../basics/label-syntax.ts";
import { parseSize } from "../../basics/size.ts";
import { quote } from "../../basics/suggest.ts";
import { cloudName, groupSettings } from "../cloud-settings.ts";
import { choice, either, flag, integer, list, map, section, text } from "../fields.ts";
import { type FieldPolicy, hints, inSwarm, policies } from "../policy/policy.ts";
import { machineSettings } from "../settings/machines.ts";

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

export const nodeGroup = section({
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
