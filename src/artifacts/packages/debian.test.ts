/** The real apt and dpkg-deb, against an archive on loopback that is signed with a key of the test's own. */
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { DownloadSite, membersOf, otherArchitecture, ownArchitecture } from "../../../test/support/download-site.ts";
import { sha256 } from "../../system/digest.ts";
import { findProgram } from "../../system/files.ts";
import { debianAnswers, projectVersionOf } from "./debian.ts";

const missing = ["apt-get", "dpkg-deb", "gpg", "gpg-agent", "gpgconf"].filter((name) => !findProgram(name));
const lack = `this machine has no ${missing.join(", ")}`;
const isSkipped = missing.length > 0 && !process.env.CI;
const testWithApt = test.skipIf(isSkipped);
if (isSkipped) console.warn(`Skipping the tests of Debian's packages, since ${lack}.`);

const gpgHome = mkdtempSync(join(tmpdir(), "keelson-gpg-"));
const gpg = (words, input) => execFileSync("gpg", ["--homedir", gpgHome, "--batch", "--quiet", ...words], { input });

beforeAll(() => {
  if (isSkipped) return;
  if (missing.length > 0) throw new Error(`CI must run the tests of Debian's packages, and ${lack}`);
  for (const name of ["archive", "stranger"])
    gpg(["--passphrase", "", "--quick-generate-key", name, "ed25519", "sign"]);
});

afterAll(() => {
  if (missing.length === 0) execFileSync("gpgconf", ["--homedir", gpgHome, "--kill", "gpg-agent"]);
  rmSync(gpgHome, { recursive: true, force: true });
  vi.unstubAllEnvs();
});

const runc = { name: "runc", version: "1.1.15+ds1-2", files: { "usr/sbin/runc": "runc" } };

function addPackage(site, root, { name, version, files, architecture = ownArchitecture }) {
  const stem = `${name}_${version}_${architecture}`;
  const control = `Package: ${name}\nVersion: ${version}\nArchitecture: ${architecture}\nMaintainer: none\nDescription: none\n`;
  site.save(`${stem}/DEBIAN/control`, control);
  for (const [path, content] of Object.entries(files)) site.save(`${stem}/${path}`, content);
  const flags = ["--nocheck", "--root-owner-group", "-Zgzip"];
  execFileSync("dpkg-deb", [...flags, "--build", join(site.directory, stem)], { stdio: "pipe" });
  const content = readFileSync(join(site.directory, `${stem}.deb`));
  site.files[`${root}/pool/${name}_${architecture}.deb`] = content;
  return `${control}Filename: pool/${name}_${architecture}.deb\nSize: ${content.length}\nSHA256: ${sha256(content)}\n\n`;
}

function addSuite(site, root, suite, packages, signer) {
  let release = `Suite: ${suite}\nDate: ${new Date(0).toUTCString()}\nArchitectures: amd64 arm64\nComponents: main\nSHA256:\n`;
  for (const architecture of ["amd64", "arm64"]) {
    const built = packages.filter((each) => (each.architecture ?? ownArchitecture) === architecture);
    const index = built.map((each) => addPackage(site, root, each)).join("");
    const path = `main/binary-${architecture}/Packages`;
    site.files[`${root}/dists/${suite}/${path}`] = index;
    release += ` ${sha256(index)} ${index.length} ${path}\n`;
  }
  if (signer) site.files[`${root}/dists/${suite}/InRelease`] = gpg(["--local-user", signer, "--clearsign"], release);
  else site.files[`${root}/dists/${suite}/Release`] = release;
}

/** The host's own configuration of apt, with any proxy in it, gives way to `hostConfiguration`. */
async function archiveOf(packages, { updates = [], signer = "archive", hostConfiguration = () => "" } = {}) {
  const site = await DownloadSite.open();
  const configuration = `Dir::Etc::Parts "/dev/null";\nDir::Etc::Main "/dev/null";\nAcquire::http::Proxy "DIRECT";\n`;
  vi.stubEnv("APT_CONFIG", site.save("host.conf", configuration + hostConfiguration(site)));
  addSuite(site, "/main", "test", packages, signer);
  addSuite(site, "/security", "test-security", updates, signer);
  const keyring = gpg(["--export", "archive"]);
  const archive = { suite: "test", url: `${site.url}/main`, securityUrl: `${site.url}/security`, keyring };
  return { site, apt: { aptGet: "apt-get", archive } };
}

testWithApt("programs come out of their packages, with security updates, whichever source is chosen", async () => {
  const server = { name: "etcd-server", version: "3.5.16-4", files: { "usr/bin/etcd": "a", "usr/bin/etcdutl": "b" } };
  const client = { name: "etcd-client", version: "3.5.16-4", files: { "usr/bin/etcdctl": "c" } };
  const mended = { ...runc, version: "1.1.15+ds1-2+deb13u1", files: { "usr/sbin/runc": "mended" } };
  const { site, apt } = await archiveOf([server, client, runc], { updates: [mended] });
  const ids = ["etcd@3.5.16", "etcdutl@3.5.16", "etcdctl@3.5.16"];
  expect(await site.fetchText(ids, { apt, source: "packages" })).toEqual(["a", "b", "c"]);
  expect(await site.fetchText(["runc@1.1.15"], { apt, source: "upstream" })).toEqual(["mended"]);
  expect(readdirSync(join(site.cache, "downloads"))).toEqual([]);
});

testWithApt("the pause image is built from catatonit, for the architecture that is asked for", async () => {
  const catatonit = { name: "catatonit", version: "0.2.1-2+b14", files: { "usr/bin/catatonit": "ours" } };
  const theirs = { ...catatonit, architecture: otherArchitecture, files: { "usr/bin/catatonit": "theirs" } };
  const { site, apt } = await archiveOf([catatonit, theirs]);
  const [archive] = await site.fetch(["pause-image@1"], { apt, on: otherArchitecture });
  const members = await membersOf(archive);
  const [{ Config, RepoTags, Layers }] = JSON.parse(members.get("manifest.json"));
  expect(RepoTags).toEqual(["localhost/keelson/pause:1"]);
  expect(JSON.parse(members.get(Config))).toMatchObject({
    architecture: otherArchitecture,
    config: { Entrypoint: ["/catatonit", "-P"] },
  });
  expect(String((await membersOf(members.get(Layers[0]))).get("catatonit"))).toBe("theirs");
});

testWithApt.each([
  ["has another version", [{ ...runc, version: "1.1.16+ds1-1" }], "Debian has runc 1.1.16+ds1-1, and not 1.1.15"],
  ["has only a candidate for it", [{ ...runc, version: "1.1.15~rc1-1" }], "and not 1.1.15"],
  ["keeps the program elsewhere", [{ ...runc, files: { "usr/bin/runc": "" } }], "does not hold /usr/sbin/runc"],
  ["lacks the package", [], "Unable to locate package runc"],
])("an archive that %s gives an error, and nothing is stored", async (_, packages, message) => {
  const { site, apt } = await archiveOf(packages);
  await expect(site.fetch(["runc@1.1.15"], { apt })).rejects.toThrow(message);
  expect(site.stored()).toEqual([]);
});

const trusting = () => 'Acquire::AllowInsecureRepositories "true";\nAPT::Get::AllowUnauthenticated "true";\n';

testWithApt.each([
  ["a stranger has signed", "stranger"],
  ["nobody has signed", ""],
])("an archive that %s is refused, even where the host's apt would take it", async (_, signer) => {
  const { site, apt } = await archiveOf([runc], { signer, hostConfiguration: trusting });
  await expect(site.fetch(["runc@1.1.15"], { apt })).rejects.toThrow("is not signed");
  expect(site.stored()).toEqual([]);
  expect(await debianAnswers(apt)).toBe(false);
});

testWithApt("a package that is not the one in the signed index is refused", async () => {
  const { site, apt } = await archiveOf([runc]);
  site.files[`/main/pool/runc_${ownArchitecture}.deb`][100] ^= 1;
  await expect(site.fetch(["runc@1.1.15"], { apt })).rejects.toThrow("`apt-get download` exited");
  expect(site.stored()).toEqual([]);
});

testWithApt("the host's hooks and its choice of release have no say", async () => {
  const hostConfiguration = () => 'APT::Update::Pre-Invoke {"false";};\nAPT::Default-Release "elsewhere";\n';
  const { site, apt } = await archiveOf([runc], { hostConfiguration });
  expect(await site.fetchText(["runc@1.1.15"], { apt })).toEqual(["runc"]);
});

testWithApt("whether the archive answers is found out without its lists of packages", async () => {
  const { site, apt } = await archiveOf([runc]);
  expect(await debianAnswers(apt)).toBe(true);
  expect(site.requests.filter(({ url }) => !url.endsWith("/InRelease"))).toEqual([]);
  site.files = {};
  expect(await debianAnswers(apt)).toBe(false);
});

test.each([
  ["3.5.16-4", "3.5.16"],
  ["1.7.24~ds1-6+deb13u2", "1.7.24"],
  ["1.1.1+ds1-3+b17", "1.1.1"],
  ["2:1.1.15+dfsg.1-2", "1.1.15"],
  ["1.2.0+really1.1.15-1", "1.2.0+really1.1.15"],
])("Debian's %s is the project's %s", (debianVersion, version) => {
  expect(projectVersionOf(debianVersion)).toBe(version);
});
