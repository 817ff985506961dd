/** The stand-ins refuse what the real services refuse. Each case is a plain Heat template, with nothing of Keelson's. */
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { eventually } from "../support/site.ts";
import { Cloud } from "./cloud.ts";

const cloud = new Cloud({ boots: false });
const { inventory, quotas, resources } = cloud;
beforeAll(() => cloud.open());
afterAll(() => cloud.close());

const ref = (name) => ({ get_resource: name });
const resource = (type, properties = {}) => ({ type: `OS::${type}`, properties });
const server = (more = {}) =>
  resource("Nova::Server", {
    name: "server",
    flavor: "small",
    image: "debian",
    networks: [{ network: "net" }],
    ...more,
  });
const volume = (more = {}) => resource("Cinder::Volume", { size: 1, ...more });
const group = (...rules) => resource("Neutron::SecurityGroup", { rules });
const port = (more = {}) => resource("Neutron::Port", { network: "net", ...more });
const serverGroup = resource("Nova::ServerGroup", { policies: ["soft-anti-affinity"] });
const balancer = (provider, listener, lb_algorithm) => ({
  balancer: resource("Octavia::LoadBalancer", { vip_subnet: "subnet", provider }),
  listener: resource("Octavia::Listener", {
    loadbalancer: ref("balancer"),
    protocol: "TCP",
    protocol_port: 443,
    ...listener,
  }),
  pool: resource("Octavia::Pool", { listener: ref("listener"), protocol: "TCP", lb_algorithm }),
});
const times = (count, each) => Object.fromEntries(Array.from({ length: count }, (_, index) => [`r${index}`, each]));
const templateOf = (resources) => ({ heat_template_version: "2018-08-31", resources });

let stacks = [];
let serial = 0;

class Stack {
  path;

  /** Returns the stack's status and the reason for it, or Heat's refusal of the request. */
  async outcomeOf({ status, error }) {
    if (status >= 400) return `${status} ${error.message}`;
    return eventually(async () => {
      const state = await this.state();
      expect(state).not.toContain("IN_PROGRESS");
      return state;
    });
  }

  async state() {
    const { stack } = await cloud.heat("GET", `${this.path}?resolve_outputs=false`);
    return `${stack.stack_status} ${stack.stack_status_reason}`;
  }

  async create(resources) {
    const stack_name = `stack-${++serial}`;
    const answer = await cloud.heat("POST", "/stacks", { stack_name, template: templateOf(resources) });
    if (answer.stack) {
      this.path = `/stacks/${stack_name}/${answer.stack.id}`;
      stacks.unshift(this);
    }
    return this.outcomeOf(answer);
  }

  async update(resources) {
    return this.outcomeOf(await cloud.heat("PUT", this.path, { template: templateOf(resources) }));
  }

  async delete() {
    return this.outcomeOf(await cloud.heat("DELETE", this.path));
  }
}

const create = (resources) => new Stack().create(resources);

async function made(resources) {
  const stack = new Stack();
  expect(await stack.create(resources)).toContain("CREATE_COMPLETE");
  return stack;
}

afterEach(async () => {
  await cloud.reset();
  for (const stack of stacks) if (!(await stack.state()).includes("DELETE_COMPLETE")) await stack.delete();
  stacks = [];
  expect([...resources.all.values()].map(({ type }) => type)).toEqual([]);
});

describe("quotas", () => {
  test("by default a project has ten servers, and a test can give it more", async () => {
    const stack = new Stack();
    expect(await stack.create(times(11, server()))).toContain("already used 10 of 10 instances");
    quotas.limits.instances = 11;
    expect(await stack.update(times(11, server()))).toContain("UPDATE_COMPLETE");
    expect(quotas.used()).toMatchObject({ instances: 11, cores: 11, ram: 11 * 2048 });
  });

  test("by default a server group has ten members, whatever the quota of servers", async () => {
    quotas.limits.instances = -1;
    const members = times(11, server({ scheduler_hints: { group: ref("group") } }));
    expect(await create({ group: serverGroup, ...members })).toContain("too many servers in group");
  });

  test.each([
    ["cores", 3, server({ flavor: "large" }), "Quota exceeded for cores: Requested 4"],
    ["ram", 2047, server(), "Quota exceeded for ram: Requested 2048"],
    ["server_groups", 0, serverGroup, "too many server groups"],
    ["network", 0, resource("Neutron::Net"), "['network']"],
    ["subnet", 0, resource("Neutron::Subnet", { network: "net", cidr: "10.0.0.0/24" }), "['subnet']"],
    ["port", 0, port(), "['port']"],
    ["router", 0, resource("Neutron::Router"), "['router']"],
    ["floatingip", 0, resource("Neutron::FloatingIP", { floating_network: "public" }), "['floatingip']"],
    // The group `default` is there already, with four rules, and a new group starts with two.
    ["security_group", 1, group(), "['security_group']"],
    ["security_group_rule", 6, group({ protocol: "icmp" }), "['security_group_rule']"],
    ["volumes", 0, volume(), "Maximum number of volumes allowed (0)"],
    ["gigabytes", 1000, volume({ size: 1001 }), "Requested 1001G, quota is 1000G"],
    ["load_balancer", 0, balancer().balancer, "Quota has been met for resources: Load Balancer"],
  ])("%s, at %d", async (name, limit, one, message) => {
    quotas.limits[name] = limit;
    expect(await create({ one })).toContain(message);
  });
});

describe("what is retired fails each later update of a stack that names it, and not its deletion", () => {
  test.each([
    ["a deleted image", () => inventory.retire("image", "debian"), "No images matching {'name': 'debian'}"],
    ["a hidden image", () => inventory.hideImage("debian"), "No images matching {'name': 'debian'}"],
    ["a deactivated image", () => inventory.deactivateImage("debian"), "required to be active not deactivated"],
    ["a flavor", () => inventory.retire("flavor", "small"), "No Flavor matching {'name': 'small'}"],
    ["a key pair", () => inventory.retire("keypair", "mine"), "The Key (mine) could not be found"],
  ])("%s", async (_, retire, message) => {
    const old = server({ key_name: "mine" });
    const stack = await made({ old });
    retire();
    expect(await stack.update({ old, unrelated: volume() })).toContain(message);
    expect(await stack.delete()).toContain("DELETE_COMPLETE");
  });

  test("a hidden image is still found by its id", async () => {
    inventory.hideImage("debian");
    await made({ one: server({ image: inventory.imageId("debian") }) });
  });
});

describe("refusals", () => {
  const fromVolume = (mapping) => server({ image: undefined, block_device_mapping_v2: [mapping] });
  const rule = resource("Neutron::SecurityGroupRule", { security_group: ref("group"), protocol: "50" });

  test.each([
    ["a flavor with no disk", { one: server({ flavor: "diskless" }) }, "Only volume-backed servers are allowed"],
    ["a zone that Nova lacks", { one: server({ availability_zone: "west" }) }, "zone is not available"],
    ["Nova's zone, sent to Cinder", { one: volume({ availability_zone: "east" }) }, "zone 'east' is invalid"],
    ["a boot volume with no size", { one: fromVolume({ image: "debian" }) }, "need to have a non-zero size"],
    ["a boot from an empty volume", { disk: volume(), one: fromVolume({ volume_id: ref("disk") }) }, "not bootable"],
    [
      "security groups where port security is off",
      { one: port({ network: "unsecured", security_groups: ["default"] }) },
      "Port security must be enabled",
    ],
    [
      "port security that is set on another's network",
      { one: port({ network: "shared", port_security_enabled: true }) },
      "disallowed by policy",
    ],
    [
      "ports in a rule for ESP",
      { one: group({ protocol: "50", port_range_min: 1, port_range_max: 1 }) },
      "Ports cannot be specified for protocol 50",
    ],
    ["a rule that is there already", { group: group({ protocol: "esp" }), rule }, "rule already exists"],
    ["round robin with OVN", balancer("ovn", {}, "ROUND_ROBIN"), "does not support ROUND_ROBIN algorithm"],
    [
      "allowed_cidrs with OVN",
      balancer("ovn", { allowed_cidrs: ["10.0.0.0/8"] }, "SOURCE_IP_PORT"),
      "does not support allowed_cidrs",
    ],
    ["OVN's algorithm with amphorae", balancer(undefined, {}, "SOURCE_IP_PORT"), "does not support SOURCE_IP_PORT"],
    ["a provider that is not enabled", balancer("f5", {}, "ROUND_ROBIN"), "Provider 'f5' is not enabled"],
  ])("%s", async (_, resources, message) => {
    expect(await create(resources)).toContain(message);
  });

  test("the right way to ask for each of those is accepted", async () => {
    inventory.balancerProviders = ["ovn"];
    await made({
      ...balancer(undefined, {}, "SOURCE_IP_PORT"),
      group: group(),
      rule,
      port: port({ network: "unsecured", port_security_enabled: true, security_groups: [ref("group")] }),
      root: volume({ image: "debian", availability_zone: "nova" }),
      server: server({
        flavor: "diskless",
        image: undefined,
        availability_zone: "east",
        block_device_mapping_v2: [{ volume_id: ref("root"), boot_index: 0 }],
      }),
    });
  });

  test("a token that ends in the middle of a change", async () => {
    resources.before = async () => cloud.expireTokens();
    const second = { ...volume(), depends_on: "first" };
    expect(await create({ first: volume(), second })).toMatch(/resources\.second.*requires authentication/);
  });

  test.each([
    ["Neutron::SecurityGroup", {}, (id) => port({ security_groups: [id] }), "in use"],
    ["Neutron::Net", {}, (id) => port({ network: id }), "ports still in use"],
    [
      "Neutron::Subnet",
      { network: "net", cidr: "10.0.0.0/24" },
      (id) => port({ fixed_ips: [{ subnet: id }] }),
      "have an IP allocation",
    ],
    [
      "Cinder::Volume",
      { size: 1 },
      (id) => server({ block_device_mapping_v2: [{ volume_id: id, boot_index: -1 }] }),
      "Volume in use",
    ],
  ])("deleting a %s that another stack uses", async (type, properties, userOf, message) => {
    const owner = await made({ one: resource(type, properties) });
    await made({ user: userOf(resources.ofType(type)[0].id) });
    expect(await owner.delete()).toContain(message);
  });

  test("deleting a router's interface that a floating IP needs", async () => {
    const subnet = resource("Neutron::Subnet", { network: "net", cidr: "10.0.0.0/24" });
    const link = resource("Neutron::RouterInterface", { router: "router", subnet: ref("subnet") });
    const owner = await made({ subnet, link });
    const floating = resource("Neutron::FloatingIP", { floating_network: "public", port_id: ref("port") });
    await made({ port: port(), floating });
    expect(await owner.delete()).toContain("required by one or more floating IPs");
  });
});

describe("the services' own APIs", () => {
  const rulesPath = "/network/v2.0/security-group-rules";

  test("a group's rules can be listed, added and deleted, whether or not Heat made them", async () => {
    await made({ one: group({ protocol: "tcp", port_range_min: 22, port_range_max: 22 }) });
    const [{ id }] = resources.ofType("Neutron::SecurityGroup");
    const add = (protocol) =>
      cloud.api("POST", rulesPath, { security_group_rule: { security_group_id: id, remote_group_id: id, protocol } });
    expect(await add("50")).toMatchObject({ status: 201, security_group_rule: { protocol: "50" } });
    expect(await add("esp")).toMatchObject({ status: 409, NeutronError: { type: "SecurityGroupRuleExists" } });
    quotas.limits.security_group_rule = quotas.used().security_group_rule;
    expect(await add("icmp")).toMatchObject({ status: 409, NeutronError: { type: "OverQuota" } });
    const { security_group_rules: rules } = await cloud.api("GET", `${rulesPath}?security_group_id=${id}`);
    expect(rules.map(({ protocol }) => protocol)).toEqual([null, null, "tcp", "50"]);
    const remove = async () => (await cloud.api("DELETE", `${rulesPath}/${rules[2].id}`)).status;
    expect([await remove(), await remove()]).toEqual([204, 404]);
    expect(resources.ingressRulesOf(id)).toEqual([rules[3]]);
  });

  test("a server on a dead hypervisor can be deleted behind Heat's back, and its stack after it", async () => {
    const attachment = resource("Cinder::VolumeAttachment", { instance_uuid: ref("one"), volume_id: ref("disk") });
    const one = server({ networks: [{ port: ref("port") }] });
    const stack = await made({ port: port(), one, disk: volume(), attachment });
    const id = resources.servers.server;
    const { ports } = await cloud.api("GET", `/network/v2.0/ports?device_id=${id}`);
    const changed = await cloud.api("PUT", `/network/v2.0/ports/${ports[0].id}`, { port: { security_groups: ["a"] } });
    expect(changed.port).toMatchObject({ device_id: id, security_groups: ["a"] });
    await resources.killHypervisorOf("server");
    const call = async (method) => (await cloud.api(method, `/compute/v2.1/servers/${id}`)).status;
    expect([await call("GET"), await call("DELETE"), await call("GET")]).toEqual([200, 204, 404]);
    expect(await stack.delete()).toContain("DELETE_COMPLETE");
  });

  test("a network says whether it has port security, and Cinder names its zones", async () => {
    const networks = async (name) => (await cloud.api("GET", `/network/v2.0/networks?name=${name}`)).networks;
    expect(await networks("unsecured")).toMatchObject([{ port_security_enabled: false }]);
    expect(await networks("no-such-network")).toEqual([]);
    const { availabilityZoneInfo } = await cloud.api("GET", "/volume/v3/PROJECT/os-availability-zone");
    expect(availabilityZoneInfo).toMatchObject([{ zoneName: "nova" }]);
  });

  test("a balancer shows the provider that it got by default", async () => {
    inventory.balancerProviders = ["ovn"];
    const name = { get_attr: ["balancer", "show", "provider"] };
    await made({ balancer: balancer().balancer, named: volume({ name }) });
    expect(resources.ofType("Cinder::Volume")[0].properties.name).toBe("ovn");
  });
});

describe("volumes", () => {
  test("on a dead hypervisor a detach is refused again and again, and holds up the server's deletion", async () => {
    const attachment = resource("Cinder::VolumeAttachment", { instance_uuid: ref("one"), volume_id: ref("disk") });
    const stack = await made({ one: server(), disk: volume(), attachment });
    await resources.killHypervisorOf("server");
    resources.refused.length = 0;
    await cloud.heat("DELETE", stack.path);
    await eventually(() => expect(resources.refused[1]).toMatch(/^delete OS::Cinder::VolumeAttachment: .*409/));
    expect([await stack.state(), resources.all.size]).toEqual([expect.stringContaining("DELETE_IN_PROGRESS"), 3]);
    await cloud.reset();
    expect(await stack.outcomeOf({})).toContain("DELETE_COMPLETE");
  });

  test("a server on a dead hypervisor can be deleted, with the volumes that it was made with", async () => {
    const mappings = [
      { image: "debian", volume_size: 20, boot_index: 0, delete_on_termination: true },
      { volume_id: ref("disk"), boot_index: -1 },
    ];
    const stack = await made({ disk: volume(), one: server({ image: undefined, block_device_mapping_v2: mappings }) });
    expect(quotas.used()).toMatchObject({ volumes: 2, gigabytes: 21 });
    await resources.killHypervisorOf("server");
    expect([await stack.delete(), resources.all.size]).toEqual([expect.stringContaining("DELETE_COMPLETE"), 0]);
  });

  test("without delete_on_termination, a volume that Nova made outlives its server", async () => {
    const mappings = [{ image: "debian", volume_size: 20 }];
    await (await made({ one: server({ image: undefined, block_device_mapping_v2: mappings }) })).delete();
    expect(quotas.used()).toMatchObject({ instances: 0, volumes: 1 });
    resources.all.clear();
  });
});
