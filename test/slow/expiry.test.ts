import { X509Certificate } from "node:crypto";
import { afterAll, beforeAll, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { Cluster } from "../support/cluster.ts";
import { eventually, Site } from "../support/site.ts";
import { servedCertificate } from "../support/tls.ts";

const site = new Site({ KEELSON_CERTIFICATE_LIFETIME: "75s" });
const brief = new Cluster(site, specOf("brief", { workers: 1 }));
const machines = ["control-0", "workers-0"];
const expiryAt = async (machine, port) =>
  Date.parse(new X509Certificate(await servedCertificate(brief, machine, "127.0.0.1", port)).validTo);

beforeAll(() => brief.up());
afterAll(() => site.close());

test("at two thirds of their life, certificates and tokens are renewed, and the ports serve them", async () => {
  const { nearestExpiry } = await brief.status();
  expect(Date.parse(nearestExpiry.at) - Date.now()).toBeLessThan(75_000);
  const first = await expiryAt("control-0", 6443);
  const token = await brief.tokenOf("workers-0", "kubelet");
  await eventually(async () => {
    for (const [machine, port] of [
      ["control-0", 6443],
      ["control-0", 2379],
      ["workers-0", 10250],
    ])
      expect(await expiryAt(machine, port)).toBeGreaterThan(first + 20_000);
    expect(await brief.tokenOf("workers-0", "kubelet")).not.toBe(token);
  });
  expect(await brief.events()).toContain(
    "brief: renewing every certificate and token, as two thirds of their life have passed",
  );
});

test("machines that were off until every certificate expired recover", async () => {
  for (const machine of machines) await brief.keelson("local stop", machine);
  const lastExpiry = Date.now() + 75_000;
  await site.run("controller", "stop");
  await eventually(() => expect(Date.now()).toBeGreaterThan(lastExpiry));
  site.env.KEELSON_CERTIFICATE_LIFETIME = "365d";
  for (const machine of machines) await brief.keelson("local start", machine, "--no-wait");
  await brief.up();
  expect(await brief.readyNodes()).toEqual(machines);
  expect(await expiryAt("control-0", 6443)).toBeGreaterThan(Date.now());
});
