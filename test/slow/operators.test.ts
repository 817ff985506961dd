/** Kubernetes charms on a real cluster, and on the same cluster as another controller's `existing` one. */
import { cpSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { Cluster } from "../support/cluster.ts";
import { eventually, repository, Site } from "../support/site.ts";

const site = new Site();
const guest = new Site();
const applications = { web: { charm: "./web", scale: 2, options: { greeting: "$(HOME) <b>" } } };
const cluster = new Cluster(site, specOf("apps", { applications, operators: { resourceTags: { team: "blue" } } }));
const keelson = (command, ...args) => cluster.keelson(command, ...args, "--timeout", "150s");
const attempt = (command, ...args) => site.try(command, "apps", ...args, "--timeout", "150s");
const kubectl = (...args) => cluster.kubectl("--namespace=apps", ...args);
const get = (...args) => cluster.get("--namespace=apps", ...args);
const unitOf = async (name) => (await cluster.status()).applications.find((each) => each.name === name)?.units[0];
const page = async (namespace = "apps") =>
  JSON.parse(await cluster.kubectl("get", "--raw", `/api/v1/namespaces/${namespace}/services/web:http/proxy/`));
const asOperator = (name) => `--as=system:serviceaccount:apps:${name}-operator`;
const volumes = async () => {
  const list = (machine) => cluster.on(machine, "sh", "-c", "ls /var/lib/keelson/runtime/volumes 2>/dev/null; true");
  return (await Promise.all((await cluster.status()).machines.map(({ name }) => list(name)))).join("");
};
const volumesIn = ({ changes }) => changes.filter(({ kind }) => kind === "volume").map(({ name }) => name);
/** The commands that a message tells its reader to run, each as its words. */
const remediesIn = (text) => [...text.matchAll(/`([^`]+)`/g)].map(([, command]) => command.split(" "));

async function objectsOf(name) {
  const kinds =
    "all,secrets,configmaps,pvc,pv,sa,roles,rolebindings,controllerrevisions,validatingadmissionpolicies,validatingadmissionpolicybindings";
  return (await kubectl("get", kinds, "--output=name"))
    .split("\n")
    .filter((line) => new RegExp(`[/.-]${name}\\b`).test(line));
}

beforeAll(async () => {
  for (const from of ["examples/charms", "test/charms"])
    cpSync(join(repository, from), site.directory, { recursive: true, verbatimSymlinks: true });
  await cluster.up();
});
afterAll(async () => {
  await guest.close();
  await site.close();
});

test("an application in the file gets an operator and its pods, and a second `up` changes nothing", async () => {
  expect(await unitOf("web")).toMatchObject({ machine: "web-operator", status: "active", message: "2 pods ready" });
  expect(await eventually(page)).toEqual({ greeting: "$(HOME) <b>", pod: expect.stringMatching(/^web-/) });
  const set = await get("statefulset", "web-operator");
  expect(set.metadata.annotations).toMatchObject({ team: "blue", "model.juju.is/id": (await cluster.status()).uuid });
  expect(set.spec.volumeClaimTemplates).toBeUndefined();
  const versions = async () =>
    (await get("secrets,services,roles,rolebindings,sa")).items.map(({ metadata }) => metadata.resourceVersion);
  const before = await versions();
  expect((await site.json("up", cluster.file)).changes).toEqual([]);
  expect(await versions()).toEqual(before);
  expect(await cluster.keelson("logs", "web")).toContain("2 pods ready");
});

test("a relation's data and secret reach the workload, and config, scale and actions work", async () => {
  await keelson("deploy", "cache");
  await keelson("integrate", "web", "cache");
  await eventually(async () =>
    expect(await page()).toMatchObject({ cache: "http://cache.apps.svc:6380", visits: expect.any(Number) }),
  );
  await keelson("config", "web", "greeting=ahoy");
  await keelson("scale", "web", "3");
  expect((await get("deployment", "web")).status).toMatchObject({ replicas: 3, readyReplicas: 3 });
  expect((await site.json("run", "apps", "web/leader", "visit")).results).toMatchObject({
    greeting: "ahoy",
    visits: expect.any(Number),
  });
  await keelson("scale", "web", "1");
});

test("the operator serves its health with a certificate from the controller, for its application's name", async () => {
  const script = `const options = { host: "cache-operator", port: 30666, path: "/health", servername: "cache", ca: process.argv[1] };
    https.get(options, (response) => response.pipe(process.stdout))`;
  const ask = () => kubectl("exec", "deployment/web", "--", "node", "--eval", script, "--", site.login.ca);
  expect(await eventually(ask)).toBe('{"connected":true}');
});

test("an operator's data outlives its pod, and a deleted operator or workload comes back", async () => {
  const token = () => kubectl("exec", "cache-operator-0", "--", "cat", "/var/lib/charm/token");
  expect(await get("pvc", "charm-cache-operator-0")).toMatchObject({
    spec: { storageClassName: "local" },
    status: { phase: "Bound", capacity: { storage: "1Gi" } },
  });
  const before = await token();
  const { metadata } = await get("pod", "cache-operator-0");
  await kubectl(
    "delete",
    "statefulset/cache-operator",
    "secret/cache-operator",
    "rolebinding/cache-operator",
    "deployment/cache",
  );
  await eventually(async () => {
    expect((await get("pod", "cache-operator-0")).metadata.uid).not.toBe(metadata.uid);
    expect((await get("deployment", "cache")).status.readyReplicas).toBe(1);
    expect((await cluster.status()).state).toBe("ready");
  });
  expect(await token()).toBe(before);
});

test("one operator cannot read another's Secret, directly or through its workload", async () => {
  for (const args of [["secret", "cache-operator"], ["secret", "cache"], ["secrets"]])
    await expect(kubectl(asOperator("web"), "get", ...args)).rejects.toThrow("Forbidden");
  const patch = (spec) =>
    kubectl(
      asOperator("web"),
      "patch",
      "deployment",
      "web",
      "--dry-run=server",
      "--patch",
      JSON.stringify({ spec: { template: { spec } } }),
    );
  expect(await patch({ terminationGracePeriodSeconds: 7 })).toContain("patched");
  await expect(patch({ volumes: [{ name: "theirs", secret: { secretName: "cache-operator" } }] })).rejects.toThrow(
    "mount only its own",
  );
  await expect(patch({ serviceAccountName: "cache-operator" })).rejects.toThrow("no service account");
  const env = [{ name: "THEIRS", valueFrom: { secretKeyRef: { name: "cache-operator", key: "agent.json" } } }];
  await expect(patch({ containers: [{ name: "web", env }] })).rejects.toThrow("read only its own");
});

test("removal leaves no object and no data, forced or not", async () => {
  expect(await objectsOf("cache")).toContain("persistentvolumeclaim/charm-cache-operator-0");
  await keelson("remove-application", "cache", "--yes");
  expect(await objectsOf("cache")).toEqual([]);
  await eventually(async () =>
    expect([await kubectl("get", "pv", "--output=name"), await volumes()]).toEqual(["", ""]),
  );
  await eventually(async () => expect((await page()).cache).toBeUndefined());

  await keelson("deploy", "archive", "--scale", "2");
  expect((await get("pvc")).items.map(({ metadata }) => metadata.name)).toEqual(["data-archive-0", "data-archive-1"]);
  expect(await kubectl("exec", "archive-1", "--", "cat", "/data/said")).toBe("$(HOME) $$");
  expect((await attempt("config", "archive", "image=localhost/none:1")).stderr).toMatch(
    /blocked: pod archive-1: .*(ErrImagePull|ImagePullBackOff)/,
  );
  await keelson("remove-application", "archive", "--force", "--yes");
  expect(await objectsOf("archive")).toEqual([]);
  await eventually(async () => expect(await volumes()).toBe(""));
});

test("a claim is named before it is erased, and one that is lost unconfirmed blocks its application", async () => {
  const inPod = (script) => kubectl("exec", "archive-0", "--", "sh", "-c", script);
  const nodeOfPod = async () => (await get("pod", "archive-0")).spec.nodeName;
  const expectEmptyAndActive = () =>
    eventually(async () => {
      expect(await unitOf("archive")).toMatchObject({ status: "active" });
      expect(await inPod("ls /data")).toBe("said");
    }, 120_000);
  await keelson("deploy", "archive");
  await inPod("echo precious > /data/mine");

  const { volumeName } = (await get("pvc", "data-archive-0")).spec;
  await cluster.on(await nodeOfPod(), "rm", "-r", `/var/lib/keelson/runtime/volumes/${volumeName}`);
  await eventually(
    async () =>
      expect(await unitOf("archive")).toMatchObject({
        status: "blocked",
        message: "the data of the claim apps/data-archive-0 is gone",
      }),
    120_000,
  );
  expect(await get("pvc", "data-archive-0")).toMatchObject({ spec: { volumeName }, status: { phase: "Lost" } });
  const [[, ...remedy]] = remediesIn((await unitOf("archive")).hint);
  expect((await site.try(...remedy)).stderr).toMatch(/needs confirming.*apps\/data-archive-0/);
  await site.run(...remedy, "--yes", "--timeout", "120s");
  await expectEmptyAndActive();

  await inPod("echo precious > /data/mine");
  const replacement = await site.json("remove-machine", "apps", await nodeOfPod(), "--replace", "--yes");
  expect(volumesIn(replacement)).toContain("apps/data-archive-0");
  await expectEmptyAndActive();

  const claims = () => kubectl("get", "pvc", "--selector=keelson.io/application=archive", "--output=name");
  await keelson("scale", "archive", "0");
  expect((await attempt("remove-application", "archive")).stderr).toMatch(/needs confirming.*apps\/data-archive-0/);
  expect(volumesIn(await site.json("plan", cluster.file))).toContain("apps/data-archive-0");
  expect(await claims()).toBe("persistentvolumeclaim/data-archive-0");
  await keelson("remove-application", "archive", "--yes");
  expect(await claims()).toBe("");
});

test("an operator that cannot run says why at once, and goes without having run", async () => {
  cluster.spec = { ...cluster.spec, operators: { storage: "" }, applications: { cache: { charm: "./cache" } } };
  expect(await site.try("up", cluster.file, "--yes")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("no operator storage defined"),
  });
  await keelson("remove-application", "cache", "--yes");
  await eventually(async () => expect([...(await objectsOf("web")), ...(await objectsOf("cache"))]).toEqual([]));
});

test("another controller runs operators on it as an existing cluster, and leaves nothing", async () => {
  const provider = { type: "existing", kubeconfig: join(site.directory, "apps.kubeconfig") };
  const spec = {
    name: "tenant",
    provider,
    operators: { imageRepository: { repository: "registry.invalid/team", username: "me", password: "open sesame" } },
  };
  await guest.run("up", guest.write("tenant.yaml", spec));
  const { files } = await guest.json("images", "export", "tenant", "images");
  await keelson("images load", join(guest.directory, files[0]));
  await guest.run("deploy", "tenant", join(site.directory, "web"), "--timeout", "150s");
  expect(await eventually(() => page("tenant"))).toMatchObject({ greeting: "hello" });
  const { data } = await cluster.get("--namespace=tenant", "secret", "web-operator.pull");
  expect(JSON.parse(atob(data[".dockerconfigjson"])).auths["registry.invalid"].auth).toBe(btoa("me:open sesame"));

  const password = async () =>
    JSON.parse(atob((await cluster.get("--namespace=tenant", "secret", "web-operator")).data["agent.json"])).password;
  const before = await password();
  await guest.run("rotate", "tenant");
  await eventually(async () => expect(await password()).not.toBe(before));
  await guest.run("config", "tenant", "web", "greeting=again", "--timeout", "150s");
  await eventually(async () => expect(await page("tenant")).toMatchObject({ greeting: "again" }));

  expect(await guest.try("deploy", "tenant", join(site.directory, "motd"))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("has no machines"),
  });
  expect(await site.try("up", site.write("rival.yaml", spec))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("another Keelson cluster"),
  });
  await guest.run("deploy", "tenant", join(site.directory, "archive"), "--timeout", "150s");
  for (const command of [
    ["remove-application", "tenant", "archive"],
    ["down", "tenant"],
  ])
    expect((await guest.try(...command)).stderr).toMatch(/needs confirming.*tenant\/data-archive-0/);
  await guest.run("down", "tenant", "--yes");
  expect(await cluster.kubectl("get", "namespaces,validatingadmissionpolicies", "--output=name")).not.toContain(
    "tenant",
  );
});

test("an existing cluster is refused until its user may make admission policies", async () => {
  await cluster.kubectl("create", "serviceaccount", "lodger");
  await cluster.kubectl(
    "create",
    "clusterrolebinding",
    "lodger",
    "--clusterrole=admin",
    "--serviceaccount=default:lodger",
  );
  const config = JSON.parse(await cluster.kubectl("config", "view", "--raw", "--output=json"));
  config.users[0].user = { token: await cluster.kubectl("create", "token", "lodger") };
  const kubeconfig = guest.write("lodger.kubeconfig", JSON.stringify(config));
  const file = guest.write("lodger.yaml", { name: "lodger", provider: { type: "existing", kubeconfig } });

  const { code, stderr } = await guest.try("up", file);
  expect([code, stderr]).toEqual([2, expect.stringContaining("may not make admission policies")]);
  for (const [, ...args] of remediesIn(stderr)) await cluster.kubectl(...args);
  await eventually(() => guest.run("up", file), 30_000);
  await guest.run("down", "lodger", "--yes");
});
