/** Each way in which a cloud can fail has a message of its own. */
import { beforeAll, expect, test } from "vitest";
import { password } from "./cloud.ts";
import { useCloudSite } from "./cloud-site.ts";
import { takeChanges } from "./observations.ts";
import { keystone, logIn } from "./services.ts";
import { specOf } from "./specs.ts";

const { cloud, site } = useCloudSite("bad", { resets: true });
const { resources } = cloud;

const up = (provider, ...flags) =>
  site.try("up", site.write("bad.yaml", specOf("bad", provider, { engine: "swarm" })), ...flags);

beforeAll(async () => {
  const { subject, token } = await logIn("demo", password, "demo");
  const body = { application_credential: { name: "keelson" } };
  const { id, secret } = (await keystone("POST", `/users/${token.user.id}/application_credentials`, body, subject))
    .application_credential;
  const credential = (more) => ({
    auth_type: "v3applicationcredential",
    auth: { application_credential_id: id, application_credential_secret: secret, ...more },
  });
  cloud.writeClouds({
    wrong: { auth: { password: "wrong-password" } },
    untrusted: { cacert: undefined },
    elsewhere: { region_name: "RegionTwo" },
    other: { auth: { project_name: "other" } },
    credential: credential(),
    stale: credential({ application_credential_secret: "wrong-secret" }),
  });
});

test.each([
  [{ cloud: "wrong" }, 1, /Keystone refused the password of demo for the project demo\. Check the user/],
  [{ cloud: "stale" }, 1, /Keystone refused the application credential \w+\. Check its id and secret/],
  [{ cloud: "untrusted" }, 1, /the certificate of Keystone at https:\S+ is not trusted.*cacert/],
  [{ cloud: "elsewhere" }, 1, /no public endpoint for Heat in the region RegionTwo/],
  [{ cloud: "tets" }, 2, /has no cloud "tets"\. Did you mean "test"\?/],
  [{ externalNetwork: "no-such-network" }, 2, /Heat answered 400: .*The cloud has no no-such-network/],
])("%o is refused before anything is made", async (provider, exit, message) => {
  const { code, stderr } = await up(provider);
  expect([code, stderr]).toEqual([exit, expect.stringMatching(message)]);
  expect(stderr).not.toMatch(/wrong-|secret'|#secret/);
  expect([await site.json("list"), await cloud.stacks()]).toEqual([[], []]);
});

test("a Heat that answers 500", async () => {
  cloud.fails = () => true;
  expect((await up({})).stderr).toMatch(
    /Heat at https:\S+ answered 500: The database is gone\. The fault is in the cloud's API/,
  );
});

test("an application credential that Heat may not use, and then a server that the cloud refuses", async () => {
  const refused = await up({ cloud: "credential" });
  expect([refused.code, refused.stderr]).toEqual([
    1,
    expect.stringMatching(/Heat refused the application credential.*Log in with a password/),
  ]);
  resources.before = async (change) => {
    if (change === "create OS::Nova::Server bad-workers-0") throw new Error("No valid host was found");
  };
  const { code, stderr } = await up({});
  expect(code).toBe(1);
  expect(await site.run("why", "bad")).toMatch(
    /workers-0: failed: the stack keelson-bad-\w+\.workers-0 failed at server \(OS::Nova::Server\): No valid host was found/,
  );
  expect(stderr).toContain("No valid host was found");
  expect((await up({ cloud: "other" })).stderr).toMatch(
    /these credentials are for project \w+ in RegionOne, and the cluster is in project/,
  );
});

test("once the cause is mended, up makes that server again and no other", async () => {
  expect(await up({})).toMatchObject({ code: 0 });
  expect(takeChanges(cloud)).toEqual(["create bad-control-0", "create bad-workers-0"]);
  expect((await cloud.stacks()).map(({ stack_status }) => stack_status)).toEqual(Array(5).fill("CREATE_COMPLETE"));
});

test("while Heat fails, a change ends at Keelson's own deadline, and the machines are not blamed", async () => {
  cloud.fails = () => true;
  const { code, stderr } = await site.try("scale", "bad", "workers", "2");
  expect([code, stderr]).toEqual([
    1,
    expect.stringMatching(/answered 500.*has been failing for \d+ s.*running machines do not depend on that/),
  ]);
  expect((await site.json("status", "bad")).machines.map(({ state }) => state)).toEqual([
    "running",
    "running",
    "failed",
  ]);
});
