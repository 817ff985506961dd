/** One cloud serves all of these, as it takes long to start. */
import { afterAll, beforeAll, describe } from "vitest";
import { readCloudLogin } from "../../src/providers/openstack/clouds-file.ts";
import { providerContract } from "../support/provider-contract.ts";
import { Cloud } from "./cloud.ts";
import { clusterSuites, specOf } from "./clusters.suite.ts";
import { magnumSuite } from "./magnum.suite.ts";
import { templateSuite } from "./templates.suite.ts";

const cloud = new Cloud();
beforeAll(() => cloud.open());
afterAll(() => cloud.close());

describe("templates", () => templateSuite(cloud));

describe("provider contract", () =>
  providerContract("openstack", async () => ({
    spec: specOf("contract", { floatingIps: false, fixedNetwork: "net", ssh: { user: "debian" } }),
    cloud: readCloudLogin("test", cloud.environment),
    traces: async () => ({ stacks: await cloud.stacks(), resources: [...cloud.resources.all.keys()] }),
    close: async () => undefined,
  })));

clusterSuites(cloud);

describe("Magnum's API, with the real client", () => magnumSuite(cloud));
