import fc from "fast-check";
import { expect, test } from "vitest";
import { applyPatch } from "../../../../basics/merge-patch.ts";
import { marksFor, patchFor } from "./labels.ts";

const marks = (config, more = {}) => marksFor({ application: "workers", config, gpu: false, ...more });
const labels = (config, more?) => Object.fromEntries(marks(config, more).labels);

function apply(node, config) {
  const { metadata, spec } = patchFor(node, marks(config)) ?? {};
  return applyPatch(node, { metadata, spec });
}

test("items are separated by any white space; an empty value is valid; the last duplicate wins", () => {
  expect(labels({ labels: " a=1\tb=\n\na=2 " })).toEqual({ a: "2", b: "", "juju-application": "workers" });
});

test("the built-in labels win over the user's", () => {
  expect(labels({ labels: "juju-application=x juju.io/cloud=y" })).toEqual({ "juju-application": "workers" });
  expect(labels({ labels: "juju.io/cloud=y gpu=no", cloud: "azure" }, { gpu: true })).toMatchObject({
    "juju.io/cloud": "azure",
    gpu: "true",
  });
});

test.each([
  ["azure vsphere openstack gcp aws", "ec2"],
  ["azure gcp", "gce"],
  ["vsphere openstack", "openstack"],
  ["azure vsphere", "vsphere"],
])("of the clouds %j, the label is %s", (cloud, expected) => {
  expect(labels({ cloud })["juju.io/cloud"]).toBe(expected);
});

test("the cloud label goes when no cloud is ready", () => {
  expect(apply(apply({ metadata: { name: "n" } }, { cloud: "aws" }), {}).metadata.labels).toEqual({
    "juju-application": "workers",
  });
});

test.each(["tier", "tier=a=b", "tier:db"])(
  "the malformed item %j warns, and keeps the label until it is really dropped",
  (item) => {
    const held = apply(apply({ metadata: { name: "n" } }, { labels: "tier=web" }), { labels: item });
    expect(marks({ labels: item }).warnings).toEqual([expect.stringContaining(`"${item}"`)]);
    expect(held.metadata.labels.tier).toBe("web");
    expect(apply(held, {}).metadata.labels).not.toHaveProperty("tier");
  },
);

test("after any chain of configs a node has the last one's marks and others' marks, and needs no further patch", () => {
  const pairs = fc.dictionary(fc.constantFrom("a", "b", "x.io/c", "constructor"), fc.constantFrom("", "1", "2"));
  const theirs = { key: "a", value: "theirs", effect: "NoExecute" };
  const property = fc.property(fc.array(fc.tuple(pairs, pairs), { minLength: 1 }), (chain) => {
    let node = { metadata: { name: "n", labels: { theirs: "1" } }, spec: { taints: [theirs] } };
    for (const [wantedLabels, wantedTaints] of chain) {
      const items = (map, suffix) =>
        Object.entries(map)
          .map(([key, value]) => `${key}=${value}${suffix}`)
          .join(" ");
      const config = { labels: items(wantedLabels, ""), taints: items(wantedTaints, ":NoSchedule") };
      node = apply(node, config);
      expect(Object.entries(node.metadata.labels).sort()).toEqual(
        Object.entries({ ...wantedLabels, theirs: "1", "juju-application": "workers" }).sort(),
      );
      const expected = [
        theirs,
        ...Object.entries(wantedTaints).map(([key, value]) => ({ key, value, effect: "NoSchedule" })),
      ];
      expect(new Set(node.spec.taints)).toEqual(new Set(expected));
      expect(patchFor(node, marks(config))).toBeUndefined();
    }
  });
  fc.assert(property, { seed: 7 });
});
