import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { DownloadSite, otherArchitecture, ownArchitecture } from "../../../test/support/download-site.ts";
import { runtimeArtifacts } from "../../releases/containerd-facts.ts";
import { releases } from "../../releases/releases.ts";
import { settingsFromEnvironment } from "../artifacts.ts";
import { chooseSource } from "./source-choice.ts";

afterEach(() => vi.unstubAllEnvs());

const answering = (status) => (_, response) => response.writeHead(status).end();
const hangingUp = (request) => request.socket.destroy();

/** Scripts stand in for an apt-get that reaches Debian's archive, and for one that does not. */
function choose(site, { reachesDebian = true, afresh = false, ...settings } = {}) {
  const aptGet = site.save("apt-get", `#!/bin/sh\nexit ${reachesDebian ? 0 : 100}\n`);
  const apt = { aptGet, archive: { suite: "test", url: site.url, securityUrl: site.url, keyring: Buffer.alloc(0) } };
  return site.artifacts({ mirror: undefined, apt, ...settings }).source({ afresh });
}

/** Returns a directory for KEELSON_ARTIFACTS. */
function supply(site, components, architecture = ownArchitecture, without = "") {
  const kubernetes = [
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubelet",
    "kube-proxy",
    "kubectl",
  ];
  const ids = [...kubernetes.map((name) => `${name}@${components.kubernetes}`), `etcd@${components.etcd}`];
  for (const id of [...ids, ...runtimeArtifacts(components, false)])
    if (!id.startsWith(`${without}@`)) site.save(`supplied/${id.replace("@", "-")}-${architecture}`, id);
  return join(site.directory, "supplied");
}

const newest = releases.at(-1);
const packaged = releases.findLast(({ packages }) => packages).packages;

describe("with no question to the network", () => {
  test.each([
    [{ source: "upstream" }, "upstream", "KEELSON_SOURCE is upstream"],
    [{ source: "packages", mirror: "http://127.0.0.1" }, "packages", "KEELSON_SOURCE is packages"],
    [{ mirror: "http://127.0.0.1" }, "upstream", "KEELSON_MIRROR is set"],
  ])("%o means %s", async (settings, source, reason) => {
    const site = await DownloadSite.open();
    expect(await choose(site, settings)).toMatchObject({ source, reason });
    expect(site.requests).toEqual([]);
  });

  test.each([ownArchitecture, otherArchitecture])("a whole release for %s means upstream", async (architecture) => {
    const site = await DownloadSite.open();
    expect(await choose(site, { supplied: supply(site, newest.upstream, architecture) })).toEqual({
      source: "upstream",
      reason: `all of upstream's Kubernetes ${newest.minor} is here already`,
      hint: "",
    });
    expect(site.requests).toEqual([]);
  });
});

describe("the probe", () => {
  test.each([200, 404, 429, 503])("takes an answer of %i to mean upstream", async (status) => {
    const site = await DownloadSite.open();
    site.files["/probe"] = answering(status);
    expect(await choose(site)).toMatchObject({ source: "upstream", reason: `${new URL(site.url).host} answers` });
    expect(site.requests).toHaveLength(1);
  });

  test.each([
    ["a filter refuses", answering(403), "(the answer was 403)"],
    ["the connection is closed", hangingUp, "(other side closed)"],
  ])("gives packages, and says why and what to do, if %s", async (_, answer, obstacle) => {
    const site = await DownloadSite.open();
    site.files["/probe"] = answer;
    expect(await choose(site, { supplied: supply(site, newest.upstream, ownArchitecture, "runc") })).toEqual({
      source: "packages",
      reason: `${new URL(site.url).host} could not be reached ${obstacle}`,
      hint: expect.stringContaining("KEELSON_MIRROR"),
    });
  });

  test("gives up on a site that never answers", async () => {
    const site = await DownloadSite.open();
    site.files["/probe"] = () => undefined;
    expect((await choose(site, { supplied: supply(site, packaged) })).reason).toContain("(no answer came)");
  });

  test.each([1, 2, 3])("is not misled by a fault that passes after %i tries", async (failures) => {
    const site = await DownloadSite.open();
    site.files["/probe"] = (request, response) =>
      site.requests.length > failures ? response.end() : hangingUp(request);
    expect((await choose(site)).source).toBe("upstream");
  });

  test("does not take a network that is down for one that reaches packages", async () => {
    const site = await DownloadSite.open();
    site.files["/probe"] = hangingUp;
    expect((await choose(site, { reachesDebian: false })).source).toBe("upstream");
  });

  test("is not repeated for a cache that is full of packages, until it is asked for afresh", async () => {
    const site = await DownloadSite.open();
    const settings = { supplied: supply(site, packaged), reachesDebian: false };
    site.files["/probe"] = answering(403);
    const first = await choose(site, settings);
    expect(first.source).toBe("packages");
    site.files["/probe"] = answering(200);
    site.requests = [];
    expect([await choose(site, settings), site.requests]).toEqual([first, []]);
    expect((await choose(site, { ...settings, afresh: true })).source).toBe("upstream");
    expect((await choose(site, settings)).source).toBe("upstream");
  });

  test.each([
    ["is an hour old", JSON.stringify({ obstacle: "none", at: 0 })],
    ["is from the future", JSON.stringify({ obstacle: "none", at: 3_600_001 })],
    ["is damaged", "{"],
  ])("is repeated if its last finding %s", async (_, finding) => {
    const site = await DownloadSite.open();
    site.save("cache/upstream-unreachable.json", finding);
    const choice = await chooseSource({
      cache: site.cache,
      site: "the site",
      clock: { now: () => 3_600_000 },
      heldRelease: (source) => (source === "packages" ? "1.34" : undefined),
      probe: async () => undefined,
    });
    expect(choice.reason).toBe("the site answers");
  });
});

test.each([
  ["KEELSON_SOURCE", "conda", "KEELSON_SOURCE must be upstream or packages"],
  ["KEELSON_MIRROR", "mirror.example", "KEELSON_MIRROR must be an http:// or https:// URL"],
  ["KEELSON_MIRROR", "https://me:secret@mirror.example", "KEELSON_MIRROR must have no user name, password"],
  ["KEELSON_MIRROR", "https://mirror.example/?key=secret", "KEELSON_MIRROR must have no user name, password"],
  ["KEELSON_MIRROR", "http://[", "KEELSON_MIRROR must be an http:// or https:// URL"],
])("%s=%s is refused", (name, value, message) => {
  vi.stubEnv(name, value);
  expect(() => settingsFromEnvironment("dist")).toThrow(message);
});
