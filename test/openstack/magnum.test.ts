import { afterAll, beforeAll, describe } from "vitest";
import { Cloud } from "./cloud.ts";
import { magnumSuite } from "./magnum.suite.ts";

const cloud = new Cloud();
beforeAll(() => cloud.open());
afterAll(() => cloud.close());

describe("Magnum's API, with the real client", () => magnumSuite(cloud));
