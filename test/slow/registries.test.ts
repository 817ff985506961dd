/** containerd and Docker pull from a real registry, over TLS from a private authority and with a login. */
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { Cluster } from "../support/cluster.ts";
import { bridge, gateway, Lan } from "../support/hosts.ts";
import { PrivateRegistry } from "../support/private-registry.ts";
import { eventually, Site } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";

const password = String.raw`hush- "$(x)" \n'%=`;
const lan = new Lan();
const site = new Site({ REGISTRY_PASSWORD: password });
const registry = new PrivateRegistry(site, gateway, { username: "ci", password });
const ca = { file: "ca.pem" };
let current;

const restartsIn = async ({ file }) =>
  (await site.json("plan", file)).changes.filter(({ kind }) => kind === "restart").map(({ detail }) => detail);

beforeAll(async () => {
  await lan.open();
  await lan.firewall(`insert rule ip ${bridge} input tcp dport { 5000, 5001 } accept`);
  await registry.open();
  for (const name of ["team/app:1", "library/mirrored:1", "hub/proxied:1"]) await registry.push(name);
});

afterEach(async ({ task }) => {
  if (task.result?.state !== "fail") return;
  console.error(task.name, task.result.errors?.[0]?.message);
  for (const command of [["why"], ["events", "--lines", "20"], ["logs", "--lines", "25"]])
    console.error((await site.try(...command, current.name)).stdout);
});

afterAll(async () => {
  await registry.close();
  await site.close();
  await lan.close();
});

describe("containerd", () => {
  const login = { username: "ci", password: { env: "REGISTRY_PASSWORD" } };
  const registries = {
    [registry.host]: { ca, ...login },
    "docker.io": { mirrors: [`https://${registry.host}`] },
    "quay.example": { mirrors: [`https://${registry.host}/v2/hub`] },
  };
  const cluster = new Cluster(site, specOf("pulls", { workers: 0, registries }));
  const app = `${registry.host}/team/app:1`;
  let pods = 0;
  let first;

  /** Starts a pod, and returns its name with `running`, or with why its image could not be pulled. */
  async function pull(image) {
    const name = `pod-${pods++}`;
    const spec = { containers: [{ name: "main", image, imagePullPolicy: "Always" }], terminationGracePeriodSeconds: 0 };
    await cluster.apply({ apiVersion: "v1", kind: "Pod", metadata: { name }, spec });
    return eventually(async () => {
      const { running, waiting } = (await cluster.get("pod", name)).status.containerStatuses[0].state;
      if (!running) expect(waiting.reason).toMatch(/ErrImagePull|ImagePullBackOff/);
      return running ? "running" : waiting.message;
    }, 60_000);
  }

  const firstContainer = async () => (await cluster.get("pod", "pod-0")).status.containerStatuses[0].containerID;

  test("a new cluster pulls with the CA and the login, directly and through mirrors", async () => {
    current = cluster;
    await cluster.up();
    expect(await pull(app)).toBe("running");
    first = await firstContainer();
    expect(await pull("mirrored:1")).toBe("running");
    expect(await pull("quay.example/proxied:1")).toBe("running");
    expect((await site.json("plan", cluster.file)).changes).toEqual([]);
  });

  test("the password is in one file on the node, which only root can read, and in no journal or output", async () => {
    const search = "grep -rl hush- /etc /var/lib/keelson/services /var/lib/keelson/placed | xargs stat -c '%a %n'";
    expect(await cluster.on("control-0", "sh", "-c", search)).toBe("600 /etc/keelson/containerd/config.toml");
    const outputs = [await cluster.on("control-0", "journalctl", "--unit=containerd", "--unit=keelson-agent")];
    for (const command of [["export"], ["events"], ["status"], ["config", "containerd"]])
      outputs.push(await cluster.keelson(...command));
    expect(outputs.join()).not.toContain("hush");
  });

  test("without the CA a pull is refused, and neither that change nor its undoing restarts anything", async () => {
    const before = await cluster.starts();
    registries[registry.host] = login;
    expect(await restartsIn(cluster)).toEqual([]);
    await cluster.up();
    expect(await pull(app)).toContain("unknown authority");
    registries[registry.host] = { ca, ...login };
    await cluster.up();
    expect(await pull(app)).toBe("running");
    expect(await cluster.starts()).toEqual(before);
  });

  test("another password takes effect, and stops no pod", async () => {
    site.env.REGISTRY_PASSWORD = "hush-wrong";
    expect(await restartsIn(cluster)).toEqual(["containerd, on each machine in turn"]);
    await cluster.up();
    expect(await pull(app)).toMatch(/401|unauthorized/i);
    expect(await firstContainer()).toBe(first);
  });

  test("removing them leaves nothing on the node", async () => {
    delete cluster.spec.registries;
    await cluster.up();
    const search = `grep -rl -e hush -e ${gateway} /etc/containerd /etc/keelson/containerd 2>/dev/null || true`;
    expect(await cluster.on("control-0", "sh", "-c", search)).toBe("");
    expect(await firstContainer()).toBe(first);
    await cluster.keelson("down", "--yes");
  });
});

describe("Docker, on an SSH host", () => {
  const control = { role: "control-plane", hosts: ["alpha"] };
  const provider = { type: "ssh", configFile: lan.configFile };
  const swarm = new Swarm(site, { name: "docks", engine: "swarm", provider, nodeGroups: { control } });
  const registries = {
    [registry.host]: { ca },
    [registry.openHost]: { ca },
    "docker.io": { mirrors: [`https://${registry.openHost}`] },
  };
  const app = `${registry.host}/team/app:1`;
  let host;

  const mirrors = () => swarm.docker("info", "--format={{range .RegistryConfig.Mirrors}}{{.}}{{end}}");

  beforeAll(async () => {
    current = swarm;
    lan.offer = "swarm";
    host = await lan.add("alpha");
    await host.sh("echo theirs > /etc/example.conf");
    await swarm.up();
  });

  test("CAs and mirrors come and go with no restart", async () => {
    const before = await swarm.starts();
    const plainConfig = await host.sh("cat /etc/keelson/docker/daemon.json");
    await expect(swarm.docker("pull", app)).rejects.toThrow("unknown authority");

    swarm.spec.registries = registries;
    expect(await restartsIn(swarm)).toEqual([]);
    await swarm.up();
    await expect(swarm.docker("pull", app)).rejects.toThrow("no basic auth credentials");
    const container = await swarm.docker("run", "--detach", "--network=none", "mirrored:1");

    delete swarm.spec.registries;
    await swarm.up();
    expect(await mirrors()).toBe("");
    expect(await host.sh("cat /etc/keelson/docker/daemon.json")).toBe(plainConfig);
    await expect(swarm.docker("pull", app)).rejects.toThrow("unknown authority");
    expect(await swarm.docker("inspect", "--format={{.State.Running}}", container)).toBe("true");
    expect(await swarm.starts()).toEqual(before);
    await swarm.docker("rm", "--force", container);
  });

  test("a login is refused, and the remedy that the refusal gives works", async () => {
    swarm.spec.registries = { ...registries, [registry.host]: { ca, ...registry.login } };
    const { code, stderr } = await site.try("up", swarm.file);
    expect([code, stderr]).toEqual([2, expect.stringContaining("--with-registry-auth")]);
    swarm.spec.registries = registries;
    control.files = { "/etc/example.conf": "ours\n", "/srv/made/note": "ours\n" };
    await swarm.up();
    const client = `--config=${site.directory}/docker`;
    await swarm.docker(client, "login", "--username=ci", `--password=${password}`, registry.host);
    await swarm.docker(client, "service", "create", "--detach", "--name=app", "--with-registry-auth", app);
    await eventually(async () => expect(await swarm.tasksOf("app")).toEqual(["alpha"]), 60_000);
  });

  test("the mirrors outlast a restart of dockerd with no controller", async () => {
    await site.run("controller", "stop");
    await host.sh("systemctl restart docker");
    await eventually(async () => expect(await mirrors()).toBe(`https://${registry.openHost}/`), 60_000);
  });

  test("leaving the host takes the CAs and the group's files away, and puts back what they replaced", async () => {
    expect(await host.sh("cat /etc/example.conf /srv/made/note")).toBe("ours\nours");
    await swarm.keelson("down", "--yes");
    expect(await host.sh("cat /etc/example.conf; ls -d /srv/made /etc/docker/certs.d 2>/dev/null || true")).toBe(
      "theirs",
    );
  });
});
