/** The parts of Nova's, Neutron's, Cinder's and Octavia's own APIs that Keelson calls, on the same data as Heat sees. */
import { text } from "node:stream/consumers";
import { allRulesOf, ruleOf } from "./security-groups.ts";

/** Each service's path in the catalog. Neutron's and Octavia's have no version there, as on real clouds. */
export const servicePaths = {
  compute: "/compute/v2.1",
  network: "/network",
  volumev3: "/volume/v3/%(project_id)s",
  "load-balancer": "/load-balancer",
};

const neutronQuotas = ["network", "subnet", "port", "router", "floatingip", "security_group", "security_group_rule"];

class Refusal extends Error {
  constructor(
    readonly status,
    message,
    readonly type = "HTTPError",
  ) {
    super(message);
  }
}

function notFound(): never {
  throw new Refusal(404, "The resource could not be found.", "HTTPNotFound");
}

/** Each service has its own way to wrap a complaint. */
function bodyOf(url, { status, message, type }) {
  if (status === 401) return { error: { code: status, title: "Unauthorized", message } };
  if (url.startsWith("/network/")) return { NeutronError: { type, message, detail: "" } };
  if (url.startsWith("/load-balancer/")) return { faultcode: "Client", faultstring: message };
  return { [{ 403: "forbidden", 404: "itemNotFound" }[status] ?? "computeFault"]: { code: status, message } };
}

/** What a project has of one type, by its name or id. Any other name stands for something that the operator made. */
function lookUp({ own, query }, type) {
  const key = query.get("id") ?? query.get("name");
  const made = own(type).map(({ id, properties }) => ({ id, name: properties.name ?? id }));
  if (key === null) return made;
  const found = made.filter((each) => each[query.has("id") ? "id" : "name"] === key);
  const isTheOperators = !key.startsWith("no-such-") && !made.some(({ id, name }) => id === key || name === key);
  return isTheOperators ? [{ id: key, name: key }] : found;
}

const nova = {
  "GET /compute/v2.1/limits": ({ limits, used }) => ({
    limits: {
      rate: [],
      absolute: {
        maxTotalInstances: limits.instances,
        maxTotalCores: limits.cores,
        maxTotalRAMSize: limits.ram,
        maxServerGroups: limits.server_groups,
        maxServerGroupMembers: limits.server_group_members,
        totalInstancesUsed: used.instances,
        totalCoresUsed: used.cores,
        totalRAMUsed: used.ram,
        totalServerGroupsUsed: used.server_groups,
      },
    },
  }),

  "GET /compute/v2.1/flavors/detail": ({ inventory }) => ({
    flavors: inventory.flavorNames.map((name) => ({ id: `id-of-${name}`, name, ...inventory.sizeOf(name) })),
  }),

  "GET /compute/v2.1/servers/ID": ({ one }) => {
    const { id, properties } = one("Nova::Server");
    return { server: { id, name: properties.name, status: "ACTIVE" } };
  },

  "DELETE /compute/v2.1/servers/ID": async ({ one, change }) => void (await change("delete", one("Nova::Server"))),
};

const portOf = ({ id, properties }, own) => ({
  id,
  device_id: own("Nova::Server").find(({ port }) => port?.id === id)?.id ?? "",
  security_groups: properties.security_groups ?? [],
});

const neutron = {
  "GET /network/v2.0/quotas/PROJECT/details": ({ limits, used }) => ({
    quota: Object.fromEntries(
      neutronQuotas.map((name) => [name, { limit: limits[name], used: used[name], reserved: 0 }]),
    ),
  }),

  "GET /network/v2.0/networks": (request) => ({
    networks: lookUp(request, "Neutron::Net").map((network) => ({
      ...network,
      port_security_enabled: request.resources.isSecured({ network: network.id }),
    })),
  }),

  "GET /network/v2.0/security-groups": (request) => ({ security_groups: lookUp(request, "Neutron::SecurityGroup") }),

  "GET /network/v2.0/security-group-rules": ({ own, query, resources }) => ({
    security_group_rules: own("Neutron::SecurityGroup")
      .filter(({ id }) => !query.has("security_group_id") || query.getAll("security_group_id").includes(id))
      .flatMap(({ id }) => allRulesOf(resources, id)),
  }),

  "POST /network/v2.0/security-group-rules": async ({ body, one, change }) => {
    const { security_group_id, remote_group_id, ...rest } = body.security_group_rule;
    for (const group of [security_group_id, remote_group_id]) if (group) one("Neutron::SecurityGroup", group);
    const properties = { ...rest, security_group: security_group_id, remote_group: remote_group_id };
    const { id } = await change("create", { type: "OS::Neutron::SecurityGroupRule" }, properties);
    return { security_group_rule: { id, ...ruleOf(properties) } };
  },

  "DELETE /network/v2.0/security-group-rules/ID": async ({ id, own, resources }) => {
    const hasRule = (group) => allRulesOf(resources, group.id).some((rule) => rule.id === id);
    await resources.deleteRule(own("Neutron::SecurityGroup").find(hasRule) ?? notFound(), id);
  },

  "GET /network/v2.0/ports": ({ own, query }) => ({
    ports: own("Neutron::Port")
      .map((port) => portOf(port, own))
      .filter(({ device_id }) => !query.has("device_id") || query.getAll("device_id").includes(device_id)),
  }),

  "PUT /network/v2.0/ports/ID": async ({ body, one, own, change }) => {
    await change("update", one("Neutron::Port"), body.port);
    return { port: portOf(one("Neutron::Port"), own) };
  },
};

const cinder = {
  "GET /volume/v3/PROJECT/limits": ({ limits, used }) => ({
    limits: {
      rate: [],
      absolute: {
        maxTotalVolumes: limits.volumes,
        maxTotalVolumeGigabytes: limits.gigabytes,
        totalVolumesUsed: used.volumes,
        totalGigabytesUsed: used.gigabytes,
      },
    },
  }),

  "GET /volume/v3/PROJECT/os-availability-zone": ({ inventory }) => ({
    availabilityZoneInfo: inventory.volumeZones.map((zoneName) => ({ zoneName, zoneState: { available: true } })),
  }),
};

const octavia = {
  "GET /load-balancer/v2/lbaas/quotas/PROJECT": ({ limits: { load_balancer } }) => ({
    quota: { loadbalancer: load_balancer, load_balancer, listener: -1, pool: -1, member: -1, healthmonitor: -1 },
  }),

  "GET /load-balancer/v2/lbaas/loadbalancers": ({ own }) => ({
    loadbalancers: own("Octavia::LoadBalancer").map(({ id }) => ({ id })),
    loadbalancers_links: [],
  }),
};

const routes = { ...nova, ...neutron, ...cinder, ...octavia };

function refusalOf(error) {
  if (error instanceof Refusal) return error;
  if (error.message.includes("Quota exceeded")) return new Refusal(409, error.message, "OverQuota");
  if (error.message.includes("already exists")) return new Refusal(409, error.message, "SecurityGroupRuleExists");
  return new Refusal(400, error.message, "InvalidInput");
}

export class ServiceApis {
  /** Every call, as `GET /compute/v2.1/limits`. */
  readonly calls = [];
  /** A call is answered with the status that this returns, if it returns one. */
  statusOf = (_call: string): number | undefined => undefined;
  private readonly projects = new Map();

  constructor(private readonly cloud) {}

  reset() {
    this.statusOf = () => undefined;
  }

  serves(url) {
    return /^\/(compute|network|volume|load-balancer)\//.test(url);
  }

  async answer(request, response) {
    const send = (status, body) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    try {
      const body = await this.route(request);
      send({ POST: 201, DELETE: 204 }[request.method] ?? 200, body);
    } catch (error) {
      const refusal = refusalOf(error);
      send(refusal.status, bodyOf(request.url, refusal));
    }
  }

  private async route(request) {
    const { method, url, headers } = request;
    const call = `${method} ${url}`;
    this.calls.push(call);
    const body = JSON.parse((await text(request)) || "{}");
    const project = await this.projectOf(headers["x-auth-token"]).catch(() => {
      throw new Refusal(401, "The request you have made requires authentication.");
    });
    const status = this.statusOf(call);
    if (status) throw new Refusal(status, "The test has this call fail.");
    const { pathname, searchParams: query } = new URL(url, "https://cloud");
    const path = `${method} ${pathname.replace(project, "PROJECT")}`;
    const id = pathname.split("/").at(-1);
    const handler = routes[path] ?? routes[path.replace(/[^/]+$/, "ID")] ?? notFound();
    const { quotas, inventory, resources } = this.cloud;
    const own = (type) => resources.ofType(type).filter((resource) => resource.project === project);
    const one = (type, wanted = id) => own(type).find((resource) => resource.id === wanted) ?? notFound();
    const change = (verb, { id, type }, properties) => resources.answer({ verb, type, id, project, properties });
    const used = quotas.used(project);
    return handler({ id, query, body, own, one, change, inventory, resources, limits: quotas.limits, used });
  }

  private async projectOf(token) {
    this.cloud.tokens.check(token);
    if (!this.projects.has(token)) this.projects.set(token, (await this.cloud.services.validate(token)).project.id);
    return this.projects.get(token);
  }
}
