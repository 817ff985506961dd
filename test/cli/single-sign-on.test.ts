/** Logins at a real provider through the command line, with a controller that has no cluster. */
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { addressPrintedBy, clientSecret, IdentityProvider } from "../support/identity-provider.ts";
import { Site } from "../support/site.ts";

const site = new Site();
const laptop = new Site();
const provider = new IdentityProvider();

beforeAll(() => provider.open("127.0.0.1"));
afterAll(async () => {
  await laptop.try("logout");
  await Promise.all([site.close(), laptop.close(), provider.close()]);
});

/** The browser is on another machine, so the address at which it ends is pasted. */
async function signIn(args, account) {
  const command = laptop.start(args, { input: null });
  const answer = await provider.signIn(await addressPrintedBy(command), account);
  command.child.stdin.write(`something else\n ${answer} \r\n`);
  return command.ended;
}

test("a user logs in on a machine with no browser, and the trail can be exported from where it was left", async () => {
  provider.add("ann", ["cn=ops,dc=example"]);
  const ca = site.write("ca.pem", Buffer.from(`\uFEFF${provider.ca.replaceAll("\n", "\r\n")}`, "utf16le"));
  const flags = ["--client-id=keelson", "--client-secret-stdin", "--ca", ca, "--superusers=cn=ops,dc=example"];
  const set = await site.start(["sso", "set", provider.issuer, ...flags], { input: clientSecret }).ended;
  const [, ...login] = /keelson login .*/.exec(set.stdout + set.stderr)[0].split(" ");
  expect(await signIn(login, "ann")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("as oidc/ann, for 30 days"),
    stderr: expect.stringContaining("That is not the address"),
  });
  await laptop.run("user", "add", "bob");
  const wrong = await laptop.start([...login.with(2, "--user=bob")], { input: "not his password" }).ended;
  expect(wrong.code).toBe(1);

  const lines = (await site.run("audit", "--format=json")).trim().split("\n").map(JSON.parse);
  expect(lines.slice(1)).toMatchObject([
    { user: "admin", subject: "sso", message: expect.stringContaining(`set the provider to ${provider.issuer}`) },
    { user: "oidc/ann", message: expect.stringContaining("logged in to the command") },
    { user: "oidc/ann", cluster: null, subject: "bob", message: "added as a user" },
    { user: null, level: "warning", subject: "bob", message: "a wrong password came from 127.0.0.1" },
  ]);
  expect(await site.run("audit", `--after=${lines.at(-2).id}`)).toMatch(
    /^\d+ \S+ {2}- {2}bob: a wrong password[^\n]*\n$/,
  );
});

test("kubectl's token is kept, is renewed once for all who ask, and needs a new login when the provider says so", async () => {
  const args = ["sso", "token", provider.issuer, "--client-id=kubernetes", `--ca-data=${btoa(provider.ca)}`];
  const claimsIn = (output) => JSON.parse(Buffer.from(JSON.parse(output).status.token.split(".")[1], "base64url"));
  provider.add("cy", ["before"]);
  provider.tokenSeconds = 20;
  expect(claimsIn((await signIn(args, "cy")).stdout)).toMatchObject({
    sub: "cy",
    aud: "kubernetes",
    groups: ["before"],
  });
  provider.accounts.delete("cy");
  provider.add("dee", ["before"]);
  expect(claimsIn((await signIn(args, "dee")).stdout).sub).toBe("dee");

  provider.isDown = true;
  expect(await laptop.try(...args)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("cannot use the provider"),
  });
  provider.add("dee", ["after"]);
  Object.assign(provider, { isDown: false, tokenSeconds: 3600 });
  const [one, other] = await Promise.all([laptop.run(...args), laptop.run(...args)]);
  expect([claimsIn(one).groups, other]).toEqual([["after"], one]);
  provider.isDown = true;
  expect(await laptop.run(...args)).toBe(one);

  const directory = join(laptop.home, "kubectl-tokens");
  const kept = readdirSync(directory).find((name) => name.endsWith(".json"));
  expect([directory, join(directory, kept)].map((path) => statSync(path).mode & 0o077)).toEqual([0, 0]);
  await laptop.run("sso", "forget");
  expect((await laptop.try(...args)).code).toBe(1);
});
