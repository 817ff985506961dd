import { expect, test } from "vitest";
import { checkWithEngine, kindOf } from "../../engines/index.ts";
import { rulesOf } from "../../providers/openstack/firewall/rules.ts";
import { releases } from "../../releases/releases.ts";
import { parseClusterFile } from "../../spec/cluster-file.ts";
import { diffSpecs } from "../../spec/policy/diff.ts";
import { argumentsOf } from "../workload-manifests.ts";

const control = { role: "control-plane" };

function parse(addons, more = {}) {
  const file = { name: "demo", nodeGroups: { control }, addons, ...more };
  return parseClusterFile(Buffer.from(JSON.stringify(file)), "cluster.yaml", checkWithEngine);
}

function configOf(spec) {
  const { upstream, addons } = releases.at(-1);
  const { applications } = kindOf(spec).expand(spec, { running: { ...upstream, ...addons }, ahead: [] });
  return applications.find(({ name }) => name === "traefik").config;
}

test.each([
  [{ ingress: { address: "10.0.0.20" } }, "addons.ingress.address: needs a load balancer"],
  [{ ingress: { address: "shop" }, loadBalancer: true }, "addons.ingress.address: is not an IPv4 address"],
  [{ ingress: { nodePorts: { http: 30_001 } }, loadBalancer: true }, "are not used with addons.loadBalancer"],
  [{ ingress: { nodePorts: { http: 30_443 } } }, "http and https need a port each"],
  [{ ingress: { nodePorts: { http: 80 } } }, "80 is outside 30000-32767"],
  [{ ingress: { args: { "--log.level": "DEBUG" } } }, "Write it with no leading dashes"],
])("%j is refused", (addons, message) => {
  expect(() => parse(addons)).toThrow(message);
});

test("a low NodePort is taken once the API server allows it", () => {
  const kubernetes = { apiServer: { args: { "service-node-port-range": "80-32767" } } };
  expect(configOf(parse({ ingress: { nodePorts: { http: 80 } } }, { kubernetes }))["http-node-port"]).toBe(80);
});

test("its name is taken only in a cluster that has it", () => {
  const nodeGroups = { control, traefik: { role: "worker" } };
  expect(Object.keys(parse({}, { nodeGroups }).nodeGroups)).toContain("traefik");
  expect(() => parse({ ingress: true }, { nodeGroups })).toThrow('"traefik" is a built-in application');
});

test.each([
  [undefined, 1, true],
  [{ count: 1 }, 1, false],
  [{ count: 5 }, 2, false],
  [{ count: 5, taints: ["gpu:NoSchedule"] }, 1, true],
])("with the workers %j it has %i pods, and may use the control plane: %s", (workers, replicas, onControlPlane) => {
  const nodeGroups = { control, ...(workers && { workers: { role: "worker", ...workers } }) };
  expect(configOf(parse({ ingress: true }, { nodeGroups }))).toMatchObject({
    replicas,
    "on-control-plane": onControlPlane,
  });
});

test("a user's flag replaces Keelson's in any letter case, and stays text", () => {
  const config = configOf(parse({ ingress: { args: { "Log.Level": "DEBUG", other: "$(HOME)" } } }));
  expect(argumentsOf(["--log.level=INFO", "--ping=true"], JSON.parse(config["program-settings"]).args)).toEqual([
    "--ping=true",
    "--log.level=DEBUG",
    "--other=$$(HOME)",
  ]);
});

test("on OpenStack its NodePorts are open to those who may reach the API, and a change of them realigns", () => {
  const more = {
    provider: { type: "openstack", externalNetwork: "public" },
    nodeGroups: { control: { ...control, flavor: "small", image: "debian" } },
  };
  const openPorts = (spec) =>
    rulesOf(spec).flatMap(({ group, from, port }) => (group === "nodes" && from.range ? port : []));
  const [off, on, moved] = [false, {}, { nodePorts: { http: 30_001 } }].map((ingress) => parse({ ingress }, more));
  expect([off, on, moved].map(openPorts)).toEqual([[22], [22, 30_080, 30_443], [22, 30_001, 30_443]]);
  for (const changes of [diffSpecs(off, on), diffSpecs(on, moved)])
    expect(changes).toMatchObject([{ field: { hints: { realigns: true } } }]);
});
