/** One cloud serves all of these, as it takes long to start. */
import { afterAll, beforeAll, describe } from "vitest";
import { Cloud } from "./cloud.ts";
import { clusterSuites } from "./clusters.suite.ts";
import { magnumSuite } from "./magnum.suite.ts";

const cloud = new Cloud();
beforeAll(() => cloud.open());
afterAll(() => cloud.close());

clusterSuites(cloud);

describe("Magnum's API, with the real client", () => magnumSuite(cloud));
