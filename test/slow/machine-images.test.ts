/** A swarm that the first release made on Debian 12 and Docker 20.10 gains a machine on Debian 13 and Docker 26. */
import { readlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { image, specOf } from "../support/any-cluster.ts";
import { earlierProgram } from "../support/earlier-release.ts";
import { Site, succeed } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";

const site = new Site();
const swarm = new Swarm(site, specOf("mixed", { engine: "swarm", workers: 0 }));
let firstImage;

async function imageOf(machine) {
  return readlinkSync(join(site.home, "clusters", (await swarm.status()).uuid, "local/machines", machine, "lower"));
}

const systemOf = (machine) =>
  swarm.on(machine, "sh", "-c", '. /etc/os-release; echo "$VERSION_CODENAME $(dockerd --version)"');

beforeAll(async () => {
  const currentProgram = site.program;
  site.program = [earlierProgram];
  await swarm.up();
  await swarm.loadImage();
  firstImage = await imageOf("control-0");
  await site.run("controller", "stop");
  site.program = currentProgram;
});

afterAll(() => site.close());

test("a new machine gets Debian 13 with its security archive, and no runtime for Kubernetes", async () => {
  swarm.spec = specOf("mixed", { engine: "swarm", workers: 1 });
  await swarm.up();
  expect(await systemOf("workers-0")).toMatch(/^trixie Docker version 26\./);
  expect(await swarm.on("workers-0", "cat", "/etc/apt/sources.list")).toMatch(/^deb \S+ trixie-security main$/m);
  expect(await swarm.on("workers-0", "ldconfig", "-p")).toContain("libatomic.so.1");
  expect(await swarm.on("workers-0", "dpkg-query", "--show")).not.toMatch(
    /^(catatonit|containernetworking-plugins)\s/m,
  );
  expect(await swarm.on("workers-0", "systemctl", "is-system-running", "--wait")).toBe("running");
  expect(await swarm.on("workers-0", "findmnt", "--noheadings", "--output=TARGET", "--target=/tmp")).toBe("/");
});

test("its packages are all installed properly, and its first boot did not repeat their work", async () => {
  expect(await swarm.on("workers-0", "dpkg", "--audit")).toBe("");
  await swarm.on("workers-0", "apt-get", "check");
  for (const unit of ["systemd-journal-catalog-update", "systemd-sysusers", "systemd-update-done"])
    expect(await swarm.on("workers-0", "systemctl", "show", "--property=ConditionResult", unit)).toBe(
      "ConditionResult=no",
    );
});

test("the old one boots from the very image that it had, and the two Dockers share an overlay", async () => {
  await swarm.keelson("local stop", "control-0");
  await swarm.keelson("local start", "control-0");
  await swarm.up();
  expect(await imageOf("control-0")).toBe(firstImage);
  expect(await systemOf("control-0")).toMatch(/^bookworm Docker version 20\.10\./);
  await swarm.createService("web", "--mode=global");
  await swarm.expectOverlayWorks("web", ["control-0", "workers-0"]);
});

test("an archive that Docker 26 saves, in the OCI layout, loads on both", async () => {
  const saved = "registry.example/team/saved:2";
  const archive = join(site.directory, "saved.tar");
  await swarm.on("workers-0", "docker", "tag", image, saved);
  await swarm.on("workers-0", "docker", "save", "--output=/root/saved.tar", saved);
  await swarm.on("workers-0", "docker", "rmi", saved);
  writeFileSync(archive, await swarm.on("workers-0", "base64", "/root/saved.tar"), "base64");
  expect(await succeed(["tar", "--list", `--file=${archive}`])).toMatch(/^oci-layout$/m);
  await swarm.keelson("images load", archive);
  for (const machine of ["control-0", "workers-0"])
    expect(await swarm.on(machine, "docker", "run", "--rm", "--pull=never", saved, "sh", "-c", "echo ran")).toBe("ran");
});
