import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { runApiServer } from "./services.ts";

const inputs = { version: "1.34.3", keys: { serviceAccount: "a", encryption: "b" }, extraArgs: "" };
const hostWith = (service) => ({
  address: "192.0.2.1",
  artifact: async (id) => `/opt/${id}`,
  certificate: (profile) => nextTurn({ path: profile, caPath: "ca", identity: "identity", ca: "ca" }),
  service,
});

test.each([true, false])(
  "a service that fails to start fails the pass, and not the agent (early: %s)",
  async (early) => {
    const unhandled = vi.fn();
    process.on("unhandledRejection", unhandled);
    onTestFinished(() => process.off("unhandledRejection", unhandled));
    const host = hostWith(() => Promise.reject(new Error("lost the connection")));
    await expect(runApiServer(host, inputs, early)).rejects.toThrow("lost the connection");
    expect(unhandled).not.toHaveBeenCalled();
  },
);

test("a server that may meet tokens starts after its webhook, and is tended even if that fails", async () => {
  const steps = [];
  const host = hostWith(async ({ name }) => {
    steps.push(`${name} begins`);
    await nextTurn();
    steps.push(`${name} ends`);
    if (name === "keelson-token-webhook") throw new Error("not healthy");
  });
  await expect(runApiServer(host, inputs, false)).rejects.toThrow("not healthy");
  expect(steps).toEqual([
    "keelson-token-webhook begins",
    "keelson-token-webhook ends",
    "kube-apiserver begins",
    "kube-apiserver ends",
  ]);
});

async function flagsWith(extraArgs, name) {
  const commands = [];
  const host = hostWith(async ({ command }) => commands.push(...command));
  await runApiServer(host, { ...inputs, dnsDomain: "cluster.local", extraArgs }, false);
  return commands.filter((word) => `${word}`.startsWith(`--${name}=`)).map((flag) => flag.split("=")[1]);
}

test("a user's issuer signs, and Keelson's is named after it, once", async () => {
  const name = "service-account-issuer";
  const issuers = ["https://id.example", "https://kubernetes.default.svc.cluster.local"];
  expect(await flagsWith(`${name}=${issuers[0]}`, name)).toEqual(issuers);
  expect(await flagsWith(issuers.map((issuer) => `${name}=${issuer}`).join(" "), name)).toEqual(issuers);
});

test("a user's flag takes the place of Keelson's", async () => {
  expect(await flagsWith("authorization-mode=RBAC", "authorization-mode")).toEqual(["RBAC"]);
});

test("a user's admission plug-ins add to Keelson's, which go only when they are named as disabled", async () => {
  const name = "enable-admission-plugins";
  expect(await flagsWith(`${name}=AlwaysPullImages`, name)).toEqual([
    "NodeRestriction,DenyServiceExternalIPs",
    "AlwaysPullImages",
  ]);
  expect(await flagsWith("disable-admission-plugins=A,DenyServiceExternalIPs", name)).toEqual(["NodeRestriction"]);
});
