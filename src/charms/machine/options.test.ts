import fc from "fast-check";
import { expect, test } from "vitest";
import { extraArgsProblem, withExtraArgs } from "./options.ts";

test.each([
  ["--flag value", "--flag=VALUE"],
  ["flag value", "flag=VALUE"],
  ["--v 2", "--v=VALUE"],
  ["a=b --root-dir /data", "--root-dir=VALUE"],
  ["--node-labels tier=web", "--node-labels=VALUE"],
  ["-v=2", "flag=value items"],
])("`%s` is refused with the right form", (text, form) => {
  expect(extraArgsProblem(text)).toContain(form);
});

test.each(["", "debug", "--debug --experimental", "debug v=2", "v=2 debug", "--a= b=c=d"])("`%s` is taken", (text) => {
  expect(extraArgsProblem(text)).toBeUndefined();
});

test("a user's flag takes the place of Keelson's, however it is spelt, unless it is a list", () => {
  const own = ["--node-ip=a", "--node-ips=b", "--gates=c", "--profiling=false"];
  expect(withExtraArgs(own, "node_ip=x --gates=y profiling", ["gates"])).toEqual([
    "--node-ips=b",
    "--gates=c",
    "--node_ip=x",
    "--gates=y",
    "--profiling",
  ]);
});

test("each flag has the user's values if there are any, and otherwise Keelson's", () => {
  const names = fc.array(fc.constantFrom("a", "ab", "a-b", "b"));
  const property = fc.property(names, names, (own, given) => {
    const flags = withExtraArgs(
      own.map((name) => `--${name}=own`),
      given.map((name) => `${name}=given=`).join("\n"),
    );
    for (const name of [...own, ...given]) {
      const values = new Set(flags.filter((flag) => flag.startsWith(`--${name}=`)));
      expect([...values]).toEqual([`--${name}=${given.includes(name) ? "given=" : "own"}`]);
    }
  });
  fc.assert(property, { seed: 8, numRuns: 200 });
});
