/** Users and logins through the command line, with a controller that has no cluster. */
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { repository, Site, succeed } from "../support/site.ts";

const site = new Site();
const laptop = new Site();
afterAll(async () => {
  await laptop.try("logout");
  await Promise.all([site.close(), laptop.close()]);
});

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

test("a user logs in from another home with the authority pinned, keeps no password, and is thrown out by a new one", async () => {
  const port = await freePort();
  await site.run("controller", "start", "--listen", `localhost:${port}`);
  const { password, url, fingerprint } = await site.json("user", "add", "ann");
  expect(url).toBe(`https://localhost:${port}`);
  const login = (input, pin = fingerprint) =>
    laptop.start(["login", url, "--user", "ann", "--fingerprint", pin], { input }).ended;
  expect(await login(password, "0".repeat(64))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("no password was sent"),
  });
  expect(await login("wrong")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("invalid entity name or password"),
  });
  expect((await login(`${password}\r\n`)).code).toBe(0);
  expect(readFileSync(join(laptop.home, "controller.json"), "utf8")).not.toContain(password);

  await site.run("controller", "stop");
  await site.run("controller", "start");
  expect(await laptop.json("list")).toEqual([]);
  expect((await laptop.try("up", join(repository, "examples/kubernetes.yaml"))).stderr).toContain(
    "Making a cluster needs a superuser",
  );
  expect((await laptop.try("controller", "stop")).code).toBe(2);

  const change = (input) => laptop.start(["user", "password", "--password-stdin"], { input }).ended;
  expect((await change("wrong\nnew password\n")).code).toBe(1);
  expect((await change(`${password}\nnew password\n`)).code).toBe(0);
  expect((await laptop.try("list")).stderr).toContain("Run `keelson login` again");
  expect((await login("new password")).code).toBe(0);
  expect((await site.try("user", "remove", "ann")).stderr).toContain("--yes");
  expect((await site.try("user", "remove", "admin", "--yes")).code).toBe(2);
  await site.run("user", "remove", "ann", "--yes");
  expect([(await laptop.try("list")).code, await site.json("user", "list")]).toEqual([
    1,
    [{ name: "admin", superuser: true, access: {} }],
  ]);
});

test.each([
  ["keelson sta", "status"],
  ["keelson user gr", "grant"],
  ["keelson status demo --w", "--watch"],
  ["keelson list --format j", "json"],
  ["keelson user grant ann demo w", "write"],
  ["keelson up ex", ""],
])("bash completes `%s`", async (line, completed) => {
  const script =
    'eval "$("$0" completion bash)"; COMP_WORDS=($1); COMP_CWORD=$(($(wc -w <<<"$1") - 1)); _keelson "$0"; echo "$COMPREPLY"';
  expect(
    await succeed(["bash", "-c", script, ...site.program, line], { env: { ...process.env, KEELSON_HOME: site.home } }),
  ).toBe(`${completed}\n`);
});
