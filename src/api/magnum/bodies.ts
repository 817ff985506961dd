/** The bodies of Magnum's requests. A field that is unknown, or that Keelson cannot honour, is refused by name. */
import * as z from "zod";
import { taintEffects } from "../../basics/label-syntax.ts";
import { engineNames, engineTraits } from "../../engines/traits.ts";
import { flag, integer, section } from "../../spec/fields.ts";
import { fromPython } from "./python-literal.ts";

const text = z.string().max(4096);
/** Clients send null, or nothing at all, for what the user left out. */
const maybe = <T>(schema: z.ZodType<T>): z.ZodType<T | null> =>
  z.preprocess((input) => (input === "" ? null : input), schema.nullable()).default(null);

function only<const T>(reason: string, ...allowed: readonly T[]): z.ZodType<T | null> {
  const error = ({ input }: { input?: unknown }): string =>
    `Keelson cannot honour ${JSON.stringify(input)}: ${reason}.`;
  return maybe(z.custom<T>((input) => allowed.includes(input as T), { error }));
}

/** A form sends null for a label that was left blank. */
const label = z.union([text, z.number(), z.boolean(), z.null()]).transform((value) => String(value ?? ""));
const labels = z.preprocess(
  (input) => fromPython(input || {}),
  z.record(text, label).refine((all) => Object.keys(all).length <= 100, "has more than 100 entries."),
);
const taints = z.preprocess(
  fromPython,
  z
    .array(section({ key: z.string({ error: "is missing." }), value: maybe(text), effect: z.enum(taintEffects) }))
    .max(100),
);
const count = integer(0, 5000);
const volumeSize = maybe(integer(1, 1_000_000));

const coes = engineNames.map((name) => engineTraits(name).magnum.coe);

const templateFields = {
  name: maybe(text),
  coe: z.enum(coes, { error: `Keelson runs ${coes.join(" and ")}, and no other.` }),
  image_id: z.string({ error: "is missing." }).min(1).max(255),
  keypair_id: maybe(text),
  flavor_id: maybe(text),
  master_flavor_id: maybe(text),
  external_network_id: maybe(text),
  fixed_network: maybe(text),
  fixed_subnet: maybe(text),
  dns_nameserver: maybe(text),
  network_driver: only(
    "it runs its own VXLAN overlay in place of flannel, and Docker's in a swarm",
    "flannel",
    "vxlan",
    "docker",
  ),
  volume_driver: only<string>("it installs no volume plug-in"),
  docker_volume_size: volumeSize,
  docker_storage_driver: only("it runs overlay2", "overlay2", "overlay"),
  http_proxy: maybe(text),
  https_proxy: maybe(text),
  no_proxy: maybe(text),
  insecure_registry: maybe(text.regex(/^[\w.:/-]+$/, "is not a registry's address.")),
  apiserver_port: only<number>("the API has its usual port"),
  cluster_distro: maybe(text),
  driver: only<string>("it has none of Magnum's drivers"),
  server_type: only("it makes virtual machines", "vm").transform(() => "vm"),
  labels: labels.default({}),
  tags: maybe(text),
  floating_ip_enabled: maybe(flag()).transform((on) => on ?? true),
  master_lb_enabled: maybe(flag()).transform(Boolean),
  tls_disabled: maybe(flag()).transform(Boolean),
  public: maybe(flag()).transform(Boolean),
  hidden: maybe(flag()).transform(Boolean),
  registry_enabled: maybe(
    flag().pipe(z.literal(false, { error: "Keelson cannot honour it: it runs no registry." })),
  ).transform(Boolean),
};

export const templateBody = section(templateFields);
export const templateFieldNames = Object.keys(templateFields);
export type TemplateFields = z.output<typeof templateBody>;

export const clusterBody = section({
  name: maybe(text),
  cluster_template_id: z.string({ error: "is missing." }),
  node_count: maybe(count),
  master_count: maybe(count),
  create_timeout: maybe(integer(0, 9999)),
  keypair: maybe(text),
  discovery_url: only<string>("its members find each other through the controller"),
  labels: maybe(labels),
  merge_labels: maybe(flag()),
  flavor_id: maybe(text),
  master_flavor_id: maybe(text),
  docker_volume_size: volumeSize,
  fixed_network: maybe(text),
  fixed_subnet: maybe(text),
  floating_ip_enabled: maybe(flag()),
  master_lb_enabled: maybe(flag()),
});
export type ClusterFields = z.output<typeof clusterBody>;

const editableOfGroup = {
  min_node_count: maybe(count),
  max_node_count: maybe(count),
  node_labels: maybe(labels),
  node_taints: maybe(taints),
};

export const nodeGroupPatch = z.object(editableOfGroup);
export const editableGroupFields = Object.keys(editableOfGroup);

export const nodeGroupBody = section({
  name: z.string({ error: "is missing." }).max(255),
  node_count: maybe(count),
  ...editableOfGroup,
  role: maybe(text),
  flavor_id: maybe(text),
  image_id: maybe(text),
  docker_volume_size: volumeSize,
  labels: maybe(labels),
  merge_labels: maybe(flag()),
});

export const resizeBody = section({ node_count: count, nodes_to_remove: maybe(z.array(text)), nodegroup: maybe(text) });
export const upgradeBody = section({
  cluster_template: z.string({ error: "is missing." }),
  max_batch_size: maybe(integer(1, 5000)),
  nodegroup: only<string>("a cluster has one version, so leave it out"),
});
export const certificateBody = section({
  cluster_uuid: z.string({ error: "is missing." }),
  csr: z.string({ error: "is missing." }).max(16_384),
  ca_cert_type: maybe(text),
});
export const quotaBody = section({
  project_id: z.string({ error: "is missing." }).regex(/^[\w.-]{1,64}$/, "is not a project's id."),
  resource: only("only clusters have a quota", "Cluster"),
  hard_limit: integer(0, 1_000_000),
});
