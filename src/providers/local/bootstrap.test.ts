import { expect, test } from "vitest";
import { stepOf } from "./bootstrap.ts";

test.each([
  ["I: Retrieving libstdc++6 14.2.0-19", "retrieving libstdc++6"],
  ["I: Configuring apt...", "configuring apt"],
  [
    "Get:7 http://deb.debian.org/debian-security trixie-security/main amd64 haproxy amd64 3.0.11-1",
    "retrieving haproxy",
  ],
  ["Unpacking libatomic1:amd64 (14.2.0-19) ...", "unpacking libatomic1"],
  ["Setting up docker.io (26.1.5+dfsg1-9) ...", "setting up docker.io"],
  ["I: Retrieving InRelease ", undefined],
  ["I: Unpacking the base system...", undefined],
])("progress for %j", (line, step) => {
  expect(stepOf(line)).toBe(step);
});
