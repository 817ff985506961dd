import { expect, test } from "vitest";
import { Relation } from "../sdk/relation.ts";
import { sha256 } from "../system/digest.ts";
import { member, relationView } from "../testing/harness.ts";
import { kubernetesCni } from "./kubernetes-cni.ts";

const both = (name) => ({ cidr: "10.1.0.0/16", "cni-conf-file": `10-${name}.conflist` });

/** A plug-in without data has no unit yet. */
function node(plugins, ownData = {}) {
  const relations = Object.entries(plugins).map(
    ([application, data]) =>
      new Relation(
        application,
        relationView("cni", { application, ownData, members: data ? { [`${application}/0`]: member(data) } : {} }),
        false,
      ),
  );
  const warnings = [];
  const cni = kubernetesCni.provider.bind({
    name: "cni",
    relations,
    log: { warn: (message) => warnings.push(message) },
  });
  return { cni, relations, warnings, flags: kubernetesCni.provider.flags(cni) };
}

test("with no plug-in it is not available, and the config is empty", () => {
  const { cni, flags } = node({});
  expect([flags, cni.inForce(""), cni.configs().size]).toEqual([[], undefined, 0]);
});

test("every planned plug-in must have sent both keys, and the status says which has not", () => {
  const { cni, flags } = node({ a: both("a"), b: { cidr: "10.1.0.0/16" }, c: undefined });
  expect(flags).toEqual(["cni.connected"]);
  expect(cni.missing()).toBe("b to send cni-conf-file, and c to send cidr and cni-conf-file");
});

test("the one in force is the default, else the first by name, and an unknown default warns", () => {
  const { cni, warnings } = node({ zebra: both("zebra"), ant: both("ant") });
  expect([...cni.configs().keys()]).toEqual(["ant", "zebra"]);
  expect([cni.inForce("zebra").file, cni.inForce("").file, warnings]).toEqual([
    "10-zebra.conflist",
    "10-ant.conflist",
    [],
  ]);
  expect([cni.inForce("other").file, warnings]).toEqual(["10-ant.conflist", [expect.stringContaining('"other"')]]);
});

test("it is configured only against the plug-ins' current data", () => {
  const { cni, relations, flags } = node({ a: both("a") });
  cni.markConfigured(cni.inForce(""));
  const { unit } = relations[0].writes();
  expect(flags).toEqual(["cni.connected", "cni.available"]);
  expect(node({ a: both("a") }, unit).flags).toEqual(["cni.connected", "cni.available", "cni.configured"]);
  expect(node({ a: both("changed") }, unit).flags).not.toContain("cni.configured");
});

test("the node sends its role and the digest of its kubeconfig", () => {
  const { cni, relations } = node({ a: undefined });
  cni.send({ isMaster: true, kubeconfig: "content" });
  expect(relations[0].writes().unit).toEqual({ is_master: "True", "kubeconfig-hash": sha256("content") });
});
