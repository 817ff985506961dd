import { describe, expect, test } from "vitest";
import "../../addons/fields.ts";
import { flag, map, section, text } from "../../spec/fields.ts";
import { accessFor, diffSpecs, fixedPartsOf } from "../../spec/policy/diff.ts";
import { declaredFields, rootField } from "../../spec/policy/field-tree.ts";
import { policies } from "../../spec/policy/policy.ts";
import { secretsOfSpec, withoutSecrets } from "../../spec/policy/secrets.ts";
import { specSchema } from "../../spec/spec.ts";
import { createCluster, planChanges } from "../plan/plan.ts";
import { Draft, Snapshot } from "../state/state.ts";
import { accessNeeded } from "./access.ts";
import { eventOf } from "./change-events.ts";

/** Each row has a field, the level that changing it needs, and what else is true of it. */
const table = `
  apiVersion                                         admin
  name                                               admin
  engine                                             admin      fixed
  version                                            write
  provider.type                                      superuser  fixed
  provider.egress                                    superuser  fixed
  provider.mounts                                    superuser
  provider.ports                                     superuser  realigns
  provider.user                                      superuser
  provider.identityFile                              superuser
  provider.configFile                                superuser
  provider.subnet                                    superuser  fixed
  provider.cloud                                     superuser
  provider.externalNetwork                           superuser  fixed
  provider.fixedNetwork                              superuser  fixed
  provider.fixedSubnet                               superuser  fixed
  provider.floatingIps                               superuser  fixed
  provider.loadBalancer                              superuser  fixed
  provider.keypair                                   superuser  fixed
  provider.ssh.user                                  superuser
  provider.ssh.identityFile                          superuser
  provider.ssh.configFile                            superuser
  provider.settings.availability_zone                admin      realigns new-machines
  provider.settings.boot_volume_size                 admin      new-machines
  provider.settings.boot_volume_type                 admin      new-machines
  provider.settings.volume_availability_zone         admin      new-machines
  provider.settings.rexray_preempt                   admin      realigns
  provider.settings.allowed_cidrs                    admin      realigns
  provider.settings.create_timeout                   admin      realigns
  provider.settings.dns_nameserver                   admin      realigns
  provider.settings.docker_storage_driver            admin      realigns
  provider.settings.docker_volume_type               admin      realigns new-machines
  provider.settings.fixed_subnet_cidr                admin      fixed
  provider.settings.master_lb_floating_ip_enabled    admin      fixed
  provider.settings.nodes_affinity_policy            admin      fixed
  provider.settings.octavia_lb_algorithm             admin      fixed
  provider.settings.octavia_provider                 admin      fixed
  provider.settings.security_groups                  admin      realigns
  provider.settings.volume_driver                    admin      realigns
  provider.kubeconfig                                superuser
  provider.context                                   superuser
  provider.controllerAddress                         superuser  fixed
  nodeGroups.*.role                                  admin      fixed
  nodeGroups.*.count                                 write
  nodeGroups.*.hosts                                 write
  nodeGroups.*.labels.*                              write
  nodeGroups.*.taints                                write
  nodeGroups.*.maxUnavailable                        write
  nodeGroups.*.autoRepair                            write
  nodeGroups.*.autoRepairLosesData                   admin
  nodeGroups.*.config.*                              admin
  nodeGroups.*.config.labels                         write
  nodeGroups.*.config.taints                         write
  nodeGroups.*.config.gpu                            write
  nodeGroups.*.config.cloud                          write
  nodeGroups.*.config.max-pods                       write
  nodeGroups.*.config.drain-timeout                  write
  nodeGroups.*.config.kubelet-extra-args             admin      secret
  nodeGroups.*.flavor                                admin      new-machines
  nodeGroups.*.image                                 admin      new-machines
  nodeGroups.*.volumeSize                            admin      new-machines
  nodeGroups.*.settings.availability_zone            admin      new-machines
  nodeGroups.*.settings.boot_volume_size             admin      new-machines
  nodeGroups.*.settings.boot_volume_type             admin      new-machines
  nodeGroups.*.settings.volume_availability_zone     admin      new-machines
  nodeGroups.*.settings.rexray_preempt               admin
  nodeGroups.*.kubelet                               admin      secret
  nodeGroups.*.containerd                            admin      secret
  nodeGroups.*.files.*                               admin      secret
  kubernetes.apiServer.args.*                        admin      secret
  kubernetes.controllerManager.args.*                admin      secret
  kubernetes.scheduler.args.*                        admin      secret
  kubernetes.scheduler.config                        admin      secret
  kubernetes.kubeProxy.args.*                        admin      secret
  kubernetes.kubeProxy.config                        admin      secret
  kubernetes.etcd.args.*                             admin      secret
  kubernetes.audit                                   admin
  kubernetes.audit.policy                            admin
  kubernetes.oidc.issuer                             admin
  kubernetes.oidc.clientId                           admin
  kubernetes.oidc.ca                                 admin
  kubernetes.oidc.usernameClaim                      admin
  kubernetes.oidc.groupsClaim                        admin
  kubernetes.oidc.access.*                           admin
  kubernetes.podSecurity                             admin
  registries.*.mirrors                               admin
  registries.*.ca                                    admin
  registries.*.username                              admin      secret
  registries.*.password                              admin      secret
  backups.to                                         superuser
  backups.passphrase                                 superuser  secret
  backups.schedule                                   admin
  backups.keep                                       admin
  backups.volumes                                    admin
  backups.s3.endpoint                                superuser
  backups.s3.region                                  superuser
  backups.s3.pathStyle                               superuser
  backups.s3.ca                                      superuser
  backups.s3.accessKeyId                             superuser  secret
  backups.s3.secretAccessKey                         superuser  secret
  backups.s3.sessionToken                            superuser  secret
  addons.storage                                     admin
  addons.storage.default                             admin
  addons.metrics                                     admin
  addons.metrics.replicas                            write
  addons.metrics.args.*                              admin      secret
  addons.loadBalancer                                admin      realigns
  addons.loadBalancer.addresses                      admin
  addons.loadBalancer.controller.args.*              admin      secret
  addons.loadBalancer.speaker.args.*                 admin      secret
  addons.ingress                                     admin      realigns
  addons.ingress.replicas                            write
  addons.ingress.args.*                              admin      secret
  addons.ingress.default                             admin
  addons.ingress.gateway                             admin
  addons.ingress.address                             admin
  addons.ingress.nodePorts.http                      admin      realigns
  addons.ingress.nodePorts.https                     admin      realigns
  addons.ingress.trafficPolicy                       admin
  network.dns.upstreams                              admin
  network.dns.zones.*                                admin
  network.dns.replicas                               write
  network.cni                                        admin
  network.defaultCni                                 admin
  network.podCidr                                    admin      fixed
  network.serviceCidr                                admin      fixed
  network.dnsDomain                                  admin      fixed
  network.apiAddress                                 admin
  network.apiEndpoint                                admin
  network.nodePortAddresses                          admin
  network.proxy.http                                 admin      secret
  network.proxy.https                                admin      secret
  network.proxy.noProxy                              admin
  network.policy                                     admin
  charts.*.chart                                     admin
  charts.*.repository                                admin
  charts.*.version                                   admin
  charts.*.namespace                                 admin
  charts.*.values                                    admin      secret
  charts.*.timeout                                   admin
  charts.*.adopt                                     admin
  manifests                                          admin
  operators.imageRepository                          admin      secret
  operators.storage                                  admin
  operators.storagePools.*.provider                  admin
  operators.storagePools.*.attributes.*              admin
  operators.resourceTags.*                           admin
  applications.*.charm                               write
  applications.*.channel                             admin
  applications.*.revision                            admin
  applications.*.base                                admin
  applications.*.to                                  admin
  applications.*.scale                               write
  applications.*.options.*                           write      secret
  applications.*.machines                            write
  applications.*.resources.*                         write
  applications.*.storage.*                           admin
  applications.*.storagePool                         admin
  relations                                          write
  secrets.*.content.*                                write      secret
  secrets.*.description                              write
  secrets.*.grants                                   write
`;
const rows = table
  .trim()
  .split("\n")
  .map((line) => line.trim().split(/\s+/))
  .map(([field, level, ...traits]) => ({ field, level, traits }));

const base = specSchema().parse({
  name: "demo",
  provider: { type: "openstack", externalNetwork: "public" },
  nodeGroups: { control: { role: "control-plane" }, x: { role: "worker", settings: {} } },
  network: { proxy: { http: "http://proxy" } },
  operators: { storagePools: { x: {} }, resourceTags: {} },
  charts: { x: { chart: "./x" } },
  applications: { x: { charm: "./x" } },
  secrets: { x: { content: {} } },
});

/** A copy of the spec with a value at a path. `undefined` removes what is there. */
function withValue(spec, path, value) {
  const copy = structuredClone(spec);
  const section = path.slice(0, -1).reduce((outer, key) => (outer[key] ??= {}), copy);
  if (value === undefined) delete section[path.at(-1)];
  else section[path.at(-1)] = value;
  return copy;
}

/** A value in which the word is the secret part, if the field has any. */
function valueFor(field, word) {
  if (/proxy\.http/.test(field)) return `http://user:${word}@proxy`;
  if (field.endsWith("imageRepository")) return { repository: `example/${word.length}`, password: word };
  if (field.endsWith("hosts")) return [word === "before" ? "host" : undefined].filter(Boolean);
  if (field.endsWith("count")) return word.length;
  if (field.endsWith("volumeSize")) return `${word.length}Gi`;
  return word;
}

function levelOf(before, after) {
  return accessNeeded({ spec: before, placements: [] }, { spec: after, placements: [] }, []);
}

function planOf(before, after) {
  const draft = new Draft(new Snapshot(), 0);
  createCluster(draft, "uuid", before);
  const topology = { applications: [], relations: [], artifacts: [] };
  const changes = planChanges(draft, { spec: after, topology, source: "file" });
  return { settings: changes.filter(({ kind }) => kind === "setting"), realigns: draft.cluster.unaligned };
}

describe("the schema", () => {
  const fields = declaredFields(rootField().schema);

  test("declares a policy for every field", () => {
    expect(fields.filter(({ policy }) => !policy).map(({ name }) => name)).toEqual([]);
  });

  test("has a row in the table for every field", () => {
    const names = fields.filter(({ policy }) => policy?.access).map(({ name }) => name);
    // `provider` alone is short for `provider.type`.
    expect(["provider", ...rows.map(({ field }) => field)]).toEqual(expect.arrayContaining(names));
  });

  test("gives a field that several providers share one policy", () => {
    for (const { name, policy } of fields) expect(policy).toEqual(fields.find((each) => each.name === name).policy);
  });

  test("is seen to lack a policy wherever one is forgotten", () => {
    const declared = flag().register(policies, { access: "write", fixed: false, secret: false });
    const schema = section({ declared, inner: section({ bare: flag() }), pools: map(text(), section({ declared })) });
    const lacking = declaredFields(schema).filter(({ policy }) => !policy);
    expect(lacking.map(({ name }) => name)).toEqual(["inner.bare", "pools.*"]);
  });

  test("treats a value that it does not know as fixed, secret and a superuser's", () => {
    const after = withValue(base, ["nodeGroups", "x", "novel"], { deep: "hunter2" });
    const changes = diffSpecs(base, after);
    expect(changes.map(accessFor)).toEqual(["superuser"]);
    expect(changes.flatMap(fixedPartsOf)).toEqual(changes);
    expect(secretsOfSpec(after)).toContain("hunter2");
    expect(JSON.stringify(withoutSecrets(after))).not.toContain("hunter2");
    expect(eventOf({ action: "add", kind: "setting", name: "novel", detail: "hunter2" })).toBe("add setting novel");
    expect(levelOf(base, withValue(base, ["nodeGroups", "y"], after.nodeGroups.x)).level).toBe("superuser");
  });
});

describe("changing a field", () => {
  test.each(rows)("$field needs $level, and is $traits", ({ field, level, traits }) => {
    const path = field.replaceAll("*", "x").split(".");
    const before = withValue(base, path, valueFor(field, "before"));
    const after = withValue(base, path, valueFor(field, "hunter2"));
    expect(levelOf(before, after).level).toBe(level);

    const isSecret = traits.includes("secret");
    expect(secretsOfSpec(after).includes("hunter2")).toBe(isSecret);
    if (isSecret) expect(JSON.stringify(withoutSecrets(after))).not.toContain("hunter2");
    else expect(withoutSecrets(after)).toEqual(after);

    if (traits.includes("fixed")) {
      expect(() => planOf(before, after)).toThrow(`${path.join(".")} cannot change`);
      return;
    }
    const { settings, realigns = false } = planOf(before, after);
    expect(realigns).toBe(traits.includes("realigns"));
    expect(settings.map(({ name }) => name)).toEqual(field === "relations" ? [] : [path.join(".")]);
    for (const setting of settings) {
      expect(setting.detail.endsWith(", for new machines")).toBe(traits.includes("new-machines"));
      if (isSecret) expect(eventOf(setting)).not.toContain("hunter2");
      // `registries.a.ca` could also name a whole registry, with its login, so events give no value there.
      else if (path[0] === "registries") expect(eventOf(setting)).toBe(`change setting ${path.join(".")}`);
      // The same goes for an add-on that can be a section with flags in it.
      else if (/^addons\.(metrics|loadBalancer|ingress)$/.test(field))
        expect(eventOf(setting)).not.toContain("hunter2");
      else expect(eventOf(setting)).toContain(setting.detail);
    }
  });

  test("the pod network may change, but not to or from none", () => {
    const none = withValue(base, ["network", "cni"], "none");
    expect(() => planOf(base, none)).toThrow("network.cni cannot change");
    expect(() => planOf(none, base)).toThrow("network.cni cannot change");
  });

  test("another order of hosts is no change", () => {
    const withHosts = (hosts) => withValue(base, ["nodeGroups", "x", "hosts"], hosts);
    expect(planOf(withHosts(["a", "b"]), withHosts(["b", "a"])).settings).toEqual([]);
  });
});

describe("adding and removing a whole part", () => {
  const worker = base.nodeGroups.x;
  const pool = base.operators.storagePools.x;
  const proxy = { https: "http://user:hunter2@proxy", noProxy: [] };
  const bare = withValue(base, ["network", "proxy"], undefined);

  test.each([
    { path: ["nodeGroups", "y"], value: { ...worker, labels: { a: "b" } }, adding: "write", removing: "write" },
    { path: ["nodeGroups", "y"], value: { ...worker, image: "mine" }, adding: "admin", removing: "write" },
    { path: ["nodeGroups", "y"], value: { ...worker, config: { gpu: "on" } }, adding: "write", removing: "write" },
    { path: ["nodeGroups", "y"], value: { ...worker, config: { other: "on" } }, adding: "admin", removing: "write" },
    { path: ["nodeGroups", "control", "settings"], value: {}, adding: "admin", removing: "admin" },
    { path: ["applications", "y"], value: { charm: "./y", options: {} }, adding: "admin", removing: "write" },
    { path: ["operators", "storagePools", "a.b"], value: pool, adding: "admin", removing: "admin" },
    { path: ["network", "proxy"], value: proxy, adding: "admin", removing: "admin" },
  ])("$path as $value needs $adding to add and $removing to remove", ({ path, value, adding, removing }) => {
    const larger = withValue(bare, path, value);
    expect(levelOf(bare, larger).level).toBe(adding);
    expect(levelOf(larger, bare).level).toBe(removing);
    for (const { settings } of [planOf(bare, larger), planOf(larger, bare)])
      expect(settings.map(eventOf).join()).not.toContain("hunter2");
  });

  test("a refusal names the field that is new in a group", () => {
    const larger = withValue(base, ["nodeGroups", "y"], { ...worker, image: "mine" });
    expect(levelOf(base, larger).what).toBe("Adding nodeGroups.y.image");
  });

  test("a key with dots in it has its map's policy", () => {
    const eventsOf = (path, value) => planOf(base, withValue(base, path, value)).settings.map(eventOf);
    expect(eventsOf(["applications", "x", "options", "a.b"], "c")).toEqual(["add setting applications.x.options.a.b"]);
    expect(eventsOf(["nodeGroups", "x", "labels", "a.b"], "c")).toEqual(['add setting nodeGroups.x.labels.a.b ("c")']);
    expect(eventsOf(["operators", "storagePools", "a.b"], pool)).toEqual([
      `add setting operators.storagePools.a.b (${JSON.stringify(pool)})`,
    ]);
  });
});
