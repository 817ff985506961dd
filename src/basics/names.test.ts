import { expect, test } from "vitest";
import { fullImageName } from "./names.ts";

test.each([
  ["nginx", "docker.io/library/nginx:latest"],
  ["team/app:1", "docker.io/team/app:1"],
  ["docker.io/nginx:1", "docker.io/library/nginx:1"],
  ["localhost/app:1", "localhost/app:1"],
  ["registry.example:5000/app", "registry.example:5000/app:latest"],
])("%s is %s", (name, expected) => {
  expect(fullImageName(name)).toBe(expected);
});
