import { expect, test } from "vitest";
import { parseSpec } from "../../../spec/cluster-file.ts";
import { chooseSubnet } from "../network.ts";
import { checkApiAddress } from "./api-address.ts";

const specWith = (apiAddress) =>
  parseSpec({ name: "a", nodeGroups: { control: { role: "control-plane" } }, network: { apiAddress } }, () => []);
const messagesOf = (findings) => findings.map(({ message }) => message).join();

test("a new cluster takes the /24 around its address, unless that is in use", () => {
  const spec = specWith("10.50.7.10");
  expect(chooseSubnet({ uuid: "0", spec }, [])).toBe("10.50.7.0/24");
  expect(checkApiAddress({ spec }, [{ range: "10.51.0.0/16" }])).toEqual([]);
  expect(messagesOf(checkApiAddress({ spec }, [{ range: "10.50.0.0/16" }]))).toContain("10.50.0.0/16 is in use");
});

test("`auto` is refused where a machine of an earlier release has the last address", () => {
  const standing = { machines: [{ name: "workers-9", node: { address: "10.213.4.254" } }] };
  expect(messagesOf(checkApiAddress({ spec: specWith("auto"), standing }, []))).toContain("workers-9's own address");
});
