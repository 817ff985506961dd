/** The provider against a real Heat, with no cluster on top. */
import { afterAll, beforeAll, describe } from "vitest";
import { readCloudLogin } from "../../src/providers/openstack/clouds-file.ts";
import { providerContract } from "../support/provider-contract.ts";
import { Cloud } from "./cloud.ts";
import { specOf } from "./specs.ts";

const cloud = new Cloud();
beforeAll(() => cloud.open());
afterAll(() => cloud.close());

describe("provider contract", () =>
  providerContract("openstack", async () => ({
    spec: specOf("contract", { floatingIps: false, fixedNetwork: "net", ssh: { user: "debian" } }),
    cloud: readCloudLogin("test", cloud.environment),
    traces: async () => ({ stacks: await cloud.stacks(), resources: [...cloud.resources.all.keys()] }),
    close: async () => undefined,
  })));
