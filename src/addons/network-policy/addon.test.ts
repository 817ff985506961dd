import { expect, test } from "vitest";
import { checkWithEngine, requireEngine } from "../../engines/index.ts";
import { uninstallScript } from "../../providers/ssh/hosts/uninstall.ts";
import { parseClusterFile } from "../../spec/cluster-file.ts";

const parse = (lines) =>
  parseClusterFile(
    Buffer.from(`name: demo\nnodeGroups: {control: {role: control-plane}}\n${lines}\n`),
    "cluster.yaml",
    checkWithEngine,
  );

test.each([
  ["network: {cni: none, policy: true}", "cluster.yaml:3:30  network.policy: cannot be true with `cni: none`"],
  ["network: {policy: maybe}", "cluster.yaml:3:19  network.policy: expected true or false"],
  ["network: {policy: false}\nengine: swarm", "network.policy: is for Kubernetes"],
])("%j is refused", (lines, message) => {
  expect(() => parse(lines)).toThrow(message);
});

test.each(["", "network: {policy: false}"])("a host that leaves loses both tables, with %j", (lines) => {
  const spec = parse(lines);
  const owner = { cluster: "demo", uuid: "uuid", machine: "control-0" };
  const script = uninstallScript(owner, requireEngine(spec).hostRequirements(spec, "control-plane"));
  expect(script).toMatch(/for table in .*'inet keelson-policy' 'bridge keelson-policy'/);
});
