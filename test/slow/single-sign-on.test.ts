/** A real provider's users, in a real browser and with the stock kubectl, on a real cluster. */
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { launchBrowser, openWindow, untilState, visit } from "../support/browser.ts";
import { Cluster } from "../support/cluster.ts";
import { addressPrintedBy, clientSecret, IdentityProvider } from "../support/identity-provider.ts";
import { eventually, repository, Site, start, succeed } from "../support/site.ts";

/** The machines reach the provider at this address of the test's own network namespace. */
const providerAddress = "192.0.2.80";
const patience = 60_000;

const site = new Site();
const laptops = { ann: new Site(), bob: new Site(), mal: new Site() };
const provider = new IdentityProvider();
const gate = new Cluster(site, specOf("gate", { workers: 0 }));
let browser;
let controller;
let kubectlPath;
let kubeconfig;

async function continueAs(page, account) {
  await page.getByLabel("Account").fill(account);
  await page.getByRole("button", { name: "Continue" }).click();
}

/** A browser on the same machine brings the provider's answer to the command's port. */
async function signIn(command, account) {
  const { page, context } = await openWindow(browser, await addressPrintedBy(command));
  await continueAs(page, account);
  await page.getByText("You can close this page").waitFor();
  await context.close();
  return command.ended;
}

function kubectlOf(who, ...args) {
  const { home, directory } = laptops[who];
  const env = { ...process.env, KEELSON_HOME: home, PATH: `${dirname(site.program[0])}:${process.env.PATH}` };
  return start([kubectlPath, `--kubeconfig=${kubeconfig}`, `--cache-dir=${directory}/kubectl`, ...args], { env });
}

const may = async (who, ...args) => (await kubectlOf(who, "auth", "can-i", ...args).ended).stdout.trim();
const whoAmI = ["auth", "whoami", "--output=json"];

beforeAll(async () => {
  await succeed(["ip", "address", "add", `${providerAddress}/32`, "dev", "lo"]);
  controller = await site.json("controller", "start");
  await provider.open(providerAddress, [controller.url]);
  provider.add("ann", ["platform"]);
  provider.add("bob", ["developers"]);
  provider.add("mal", ["system:masters", "keelson:admins"], { email: "keelson:user:admin" });
  site.write("provider.pem", provider.ca);
  gate.spec.kubernetes = {
    oidc: {
      issuer: provider.issuer,
      clientId: "kubernetes",
      ca: { file: "provider.pem" },
      usernameClaim: "email",
      access: { platform: "admin", developers: "write" },
    },
  };
  await gate.up();
  const { artifacts } = await site.json("fetch", join(repository, "examples/kubernetes.yaml"));
  kubectlPath = artifacts.find(({ id }) => id.startsWith("kubectl@")).path;
  kubeconfig = site.write("oidc.kubeconfig", await gate.keelson("sso kubeconfig"));
  const flags = ["--client-id=keelson", "--client-secret-stdin", "--ca=provider.pem", "--username-claim=email"];
  expect((await site.start(["sso", "set", provider.issuer, ...flags], { input: clientSecret }).ended).code).toBe(0);
  await site.run("sso", "grant", "developers", "gate", "write");
  browser = await launchBrowser();
});
afterAll(async () => {
  await browser?.close();
  await laptops.bob.try("logout");
  await Promise.all([site, ...Object.values(laptops), provider].map((each) => each.close()));
  await succeed(["ip", "address", "del", `${providerAddress}/32`, "dev", "lo"]);
});

test("kubectl signs in at the provider, has its groups' access, and is named in the audit log", async () => {
  expect(await gate.keelson("status")).not.toContain("oidc");
  const { stdout, stderr } = await signIn(kubectlOf("ann", ...whoAmI), "ann");
  expect(stdout, stderr).toContain("oidc:ann@example.com");
  expect((await kubectlOf("ann", "create", "secret", "generic", "vault", "--from-literal=a=b").ended).code).toBe(0);
  expect(await gate.keelson("logs", "--audit")).toContain(
    "oidc:ann@example.com create /api/v1/namespaces/default/secrets/vault 201",
  );

  expect((await signIn(kubectlOf("bob", "get", "nodes"), "bob")).stdout).toContain("control-0");
  expect(await may("bob", "create", "pods", "--namespace=keelson-writers")).toBe("yes");
  expect([await may("bob", "create", "pods"), await may("bob", "get", "secrets")]).toEqual(["no", "no"]);
});

test("the provider cannot name one of Kubernetes' own groups, or a user of Keelson's", async () => {
  const { stdout } = await signIn(kubectlOf("mal", ...whoAmI), "mal");
  expect(JSON.parse(stdout).status.userInfo).toMatchObject({
    username: "oidc:keelson:user:admin",
    groups: ["oidc:system:masters", "oidc:keelson:admins", "system:authenticated"],
  });
  expect(await may("mal", "get", "pods")).toBe("no");
});

test("a user signs in to the dashboard through the provider, and loses the cluster with their group's grant", async () => {
  const { page, errors } = await openWindow(browser, `${controller.url}/dashboard/`);
  await page.getByRole("button", { name: "Sign in with single sign-on" }).click();
  await continueAs(page, "bob");
  await page.getByRole("button", { name: "Sign out oidc/bob@example.com" }).waitFor();
  await visit(page, "gate");
  await untilState(page, "ready");
  await visit(page, "");
  await page.getByRole("link", { name: "gate" }).waitFor();
  await site.run("sso", "revoke", "developers", "gate");
  await page.getByRole("link", { name: "gate" }).waitFor({ state: "hidden" });
  await site.run("sso", "grant", "developers", "gate", "write");
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByText("You are not signed in").waitFor();
  expect(errors).toEqual([]);
  expect(await site.run("audit")).toMatch(/oidc\/bob@example.com .*logged in to the dashboard through the provider/);

  const stranger = await openWindow(browser, `${controller.url}/dashboard/sso`);
  await continueAs(stranger.page, "ann");
  await stranger.page.getByText("no group of oidc/ann@example.com has access here").waitFor();
});

test("the controller's own kubeconfig works for a provider's user, until their group's grant ends", async () => {
  const { bob } = laptops;
  const { fingerprint } = await site.json("sso", "show");
  const login = await signIn(bob.start(["login", controller.url, "--sso", "--fingerprint", fingerprint]), "bob");
  expect(login.code, login.stderr).toBe(0);
  const own = `--kubeconfig=${bob.write("own.kubeconfig", await bob.run("kubeconfig", "gate"))}`;
  expect((await kubectlOf("bob", own, ...whoAmI).ended).stdout).toContain("keelson:user:oidc/bob@example.com");
  expect(await may("bob", own, "create", "pods")).toBe("yes");
  expect((await bob.try("logs", "gate", "--audit")).stderr).toContain("needs admin access");
  await site.run("sso", "revoke", "developers", "gate");
  await eventually(async () => expect(await may("bob", own, "create", "pods")).not.toBe("yes"), 30_000);
});

test("a change of the groups' access restarts nothing, and holds for tokens that were issued before", async () => {
  const starts = await gate.starts();
  gate.spec.kubernetes.oidc.access = { platform: "admin" };
  await gate.up();
  await eventually(async () => expect(await may("bob", "get", "pods")).toBe("no"), 30_000);
  expect(await may("bob", "create", "pods", "--namespace=keelson-writers")).toBe("no");
  expect(await gate.starts()).toEqual(starts);
});

test("an API server starts while the provider is down, status says why logins fail, and they come back", async () => {
  provider.isDown = true;
  expect(await may("ann", "get", "secrets")).toBe("yes");
  await gate.on("control-0", "systemctl", "restart", "kube-apiserver");
  await gate.up();
  expect(await gate.readyNodes()).toEqual(["control-0"]);
  expect(await gate.keelson("status")).toContain(
    `logins through kubernetes.oidc may fail, since ${provider.issuer} cannot be reached`,
  );
  expect(await may("ann", "get", "secrets")).not.toBe("yes");

  provider.isDown = false;
  await gate.up();
  expect(await gate.keelson("status")).not.toContain("oidc");
  await site.run("controller", "stop");
  await eventually(async () => expect(await may("ann", "get", "secrets")).toBe("yes"), patience);
});
