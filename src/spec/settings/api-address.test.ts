import { expect, test } from "vitest";
import { KeelsonError } from "../../basics/errors.ts";
import { checkWithEngine } from "../../engines/index.ts";
import { parseClusterFile, placedIn } from "../cluster-file.ts";

const groups = (more = "") => `nodeGroups: {control: {role: control-plane${more}}}`;
const clusters = {
  local: groups(),
  ssh: `provider: {type: ssh, subnet: 192.0.2.0/24}\n${groups(", hosts: [ops@192.0.2.5]")}`,
  swarm: `engine: swarm\n${groups()}`,
  openstack: `provider: {type: openstack, externalNetwork: public}\n${groups(", flavor: a, image: b")}`,
  existing: "provider: {type: existing, kubeconfig: config}",
};
const fileOf = (kind, address) => Buffer.from(`name: demo\nnetwork:\n  apiAddress: ${address}\n${clusters[kind]}\n`);
const read = (kind, address) => parseClusterFile(fileOf(kind, address), "cluster.yaml", checkWithEngine);

test.each([
  ["local", "auto"],
  ["local", "10.50.0.10"],
  ["ssh", "192.0.2.1"],
])("%s takes %s", (kind, address) => {
  expect(read(kind, address).network.apiAddress).toBe(address);
});

test.each([
  ["local", "10.0.0.256", "is not an IPv4 address"],
  ["local", "10.0.0.10/24", "is not an IPv4 address"],
  ["local", "api.example", "is not an IPv4 address"],
  ["local", "10.244.3.4", "in the pod range"],
  ["local", "10.96.0.1", "in the service range"],
  ["local", "127.0.0.2", "in the loopback range"],
  ["local", "10.50.0.1", "gateway"],
  ["ssh", "auto", "auto is for local machines"],
  ["ssh", "192.0.2.5", "a host's own address"],
  ["ssh", "192.0.2.255", "not in provider.subnet"],
  ["ssh", "192.0.3.5", "not in provider.subnet"],
  ["swarm", "auto", "engine: kubernetes"],
  ["openstack", "192.0.2.9", "provider.loadBalancer"],
  ["existing", "192.0.2.9", "control planes that Keelson runs"],
])("%s refuses %s at its line", (kind, address, message) => {
  expect(() => read(kind, address)).toThrow(new RegExp(`cluster\\.yaml:3:15 {2}network\\.apiAddress: .*${message}`));
});

test("the controller's refusal of a field that is in the file is given its line", () => {
  const refusal = new KeelsonError("invalid", "host.example: it is unfit.\nnetwork.apiAddress: it is taken.");
  expect(placedIn(fileOf("local", "auto"), "cluster.yaml", refusal).message).toBe(
    "host.example: it is unfit.\ncluster.yaml:3:15  network.apiAddress: it is taken.",
  );
});
