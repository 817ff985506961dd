import fc from "fast-check";
import { expect, test } from "vitest";
import { hostKey, parseDestination, withoutPasswords } from "./endpoints.ts";

test("a destination is split as ssh would, and keyed by host and port alone", () => {
  expect(parseDestination("me@corp@Web_1.example:2222")).toEqual({
    user: "me@corp",
    host: "Web_1.example",
    port: 2222,
  });
  expect(["a", "root@A", "a:22", "a:2222"].map(hostKey)).toEqual(["a", "a", "a", "a:2222"]);
});

test("no destination holds an option, or anything that a shell would act on", () => {
  const text = fc.string({ unit: fc.constantFrom(..."ab1-@:.$`; %'\n"), maxLength: 8 });
  const isPlain = (value) => {
    const { user = "u", host = "h" } = parseDestination(value) ?? {};
    return [user, host].every((part) => /^\w[\w.@-]*$/.test(part) && !part.includes("\n"));
  };
  fc.assert(fc.property(text, isPlain), { seed: 1, numRuns: 5000 });
});

test("a proxy's password is hidden", () => {
  expect(withoutPasswords('{"http":"http://me:p@ss@proxy:3128","https":"http://proxy:3128"}')).toBe(
    '{"http":"http://me:***@proxy:3128","https":"http://proxy:3128"}',
  );
});
