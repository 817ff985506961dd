import { expect, test } from "vitest";
import { checkWithEngine } from "../../../engines/index.ts";
import { parseSpec } from "../../../spec/cluster-file.ts";
import { rulesOf } from "./rules.ts";

function rulesFor(engine, provider = {}) {
  const file = {
    name: "demo",
    engine,
    provider: { type: "openstack", externalNetwork: "public", ...provider },
    nodeGroups: { control: { role: "control-plane", flavor: "small", image: "debian" } },
  };
  return rulesOf(parseSpec(file, checkWithEngine)).map(
    ({ group, protocol, port = "any", from }) => `${group} ${port}/${protocol} from ${from.group ?? from.range}`,
  );
}

test("Kubernetes lets in only what its machines need of each other, and SSH and the API", () => {
  expect(rulesFor("kubernetes")).toEqual([
    "nodes 10250/tcp from nodes",
    "nodes 4789/udp from nodes",
    "nodes 22/tcp from 0.0.0.0/0",
    "masters 6443/tcp from nodes",
    "masters 2379/tcp from masters",
    "masters 2380/tcp from masters",
    "masters 6443/tcp from 0.0.0.0/0",
  ]);
});

test("a swarm also lets in ESP, for encrypted overlay networks", () => {
  expect(rulesFor("swarm")).toEqual([
    "nodes 7946/tcp from nodes",
    "nodes 7946/udp from nodes",
    "nodes 4789/udp from nodes",
    "nodes any/50 from nodes",
    "nodes 22/tcp from 0.0.0.0/0",
    "masters 2377/tcp from nodes",
    "masters 2375/tcp from masters",
    "masters 2375/tcp from 0.0.0.0/0",
  ]);
});

test("a balancer's subnet reaches the API and not SSH, and no rule is there twice", () => {
  const fromRanges = (allowed_cidrs) =>
    rulesFor("kubernetes", { loadBalancer: true, settings: { allowed_cidrs } }).filter((rule) => /\/24$/.test(rule));
  expect(fromRanges("192.0.2.0/24")).toEqual([
    "nodes 22/tcp from 192.0.2.0/24",
    "masters 6443/tcp from 192.0.2.0/24",
    "masters 6443/tcp from 10.0.0.0/24",
  ]);
  expect(fromRanges("10.0.0.0/24, 10.0.0.0/24")).toHaveLength(2);
});
