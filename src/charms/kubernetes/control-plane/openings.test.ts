import { expect, test } from "vitest";
import { openingsIn } from "./openings.ts";

test.each([
  ["v=2 anonymous-auth=false disable-admission-plugins=DefaultStorageClass", []],
  ["anonymous-auth=True", ["anonymous"]],
  ["--anonymous_auth", ["anonymous"]],
  ["service-account-extend-token-expiration=1", ["a year"]],
  ["disable-admission-plugins=EventRateLimit,DenyServiceExternalIPs", ["externalIPs", "rate limit"]],
])("%s opens %j", (extraArgs, words) => {
  expect(openingsIn(extraArgs)).toEqual(words.map((word) => expect.stringContaining(word)));
});
