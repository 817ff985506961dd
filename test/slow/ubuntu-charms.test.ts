/** Charms that are built for Ubuntu, on local Debian machines whose only way to packages is a proxy, and on an SSH host. */
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { mirrorUrl, serveApt, useMirror } from "../support/apt-mirror.ts";
import { libraries } from "../support/charm-libraries.ts";
import { Lan } from "../support/hosts.ts";
import { eventually, repository, Site, succeed } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";

const site = new Site();
const cluster = new Swarm(site, {
  name: "lodgings",
  engine: "swarm",
  network: { proxy: { http: mirrorUrl } },
  nodeGroups: { managers: { role: "manager" }, workers: { role: "worker" } },
});
const attempt = (command, ...args) => site.try(command, "lodgings", ...args, "--timeout", "150s");
const keelson = (command, ...args) => cluster.keelson(command, ...args, "--timeout", "150s");
const sh = (line, machine = "workers-0") => cluster.on(machine, "sh", "-ec", line);
const unitOf = async (name) => (await cluster.status()).applications.find((each) => each.name === name).units[0];
let closeMirror;

function put(path, content) {
  mkdirSync(dirname(join(site.directory, path)), { recursive: true });
  writeFileSync(join(site.directory, path), content);
}

/** A copy of the surveyor, with those of its libraries that are plain Python at `place`. */
function packSurveyor(name, place, dispatch) {
  cpSync(join(repository, "test/charms/surveyor"), join(site.directory, name), { recursive: true });
  cpSync(libraries, join(site.directory, name, place), { recursive: true, filter: (path) => !path.endsWith(".so") });
  put(`${name}/dispatch`, `#!/bin/sh\n${dispatch}\n`);
  put(`${name}/manifest.yaml`, 'bases: [{name: ubuntu, channel: "24.04"}]');
}

beforeAll(async () => {
  for (const name of ["tenant", "builder", "mute"])
    cpSync(join(repository, "test/charms", name), join(site.directory, name), { recursive: true });
  await cluster.up();
  await sh(useMirror("http://packages.test"));
});
afterAll(async () => {
  await site.close();
  await closeMirror?.();
});

test("`plan` and `deploy` say that the base differs, and a hook that fails says what could not be installed", async () => {
  const warning = "tenant is built for Ubuntu 22.04 or Ubuntu 24.04, and will run on Debian 13.";
  const file = site.write("new.yaml", {
    ...cluster.spec,
    name: "new",
    applications: { tenant: { charm: "./tenant" } },
  });
  expect(await site.run("plan", file)).toContain(warning);

  const { code, stderr } = await attempt("deploy", "tenant");
  expect(code).toBe(1);
  expect(stderr).toContain(warning);
  expect(stderr).toMatch(/the machine lacks .*cron, .*sudo.*: Failed to fetch http:\/\/packages\.test/);
  expect(await attempt("deploy", "mute")).toMatchObject({ code: 0 });
});

test("once packages can be had, the machine gets what the charm expects, and other machines get nothing", async () => {
  closeMirror = await serveApt();
  await site.try("resolve", "lodgings", "tenant/0", "--no-wait");
  await eventually(async () =>
    expect(await unitOf("tenant")).toMatchObject({ status: "active", flags: ["version:13-trixie"] }),
  );
  expect(await sh("cat /home/ubuntu/greeting; stat --format=%U /var/log/tenant.log")).toBe("Hello, world!\nsyslog");
  expect(await sh("run-parts /etc/cron.hourly")).toContain("name: tenant");
  expect(await sh("id ubuntu 2>&1 || true; command -v sudo cron || true", "managers-0")).toMatch(
    /^id: .*no such user$/,
  );
});

test("a charm's services and timers start again with the machine, and Debian's own timers stay off", async () => {
  await keelson("reboot", "workers-0", "--yes");
  const { address } = (await cluster.status()).machines.find(({ name }) => name === "workers-0");
  await eventually(async () => expect(await (await fetch(`http://${address}:8088/`)).text()).toBe("home"), 60_000);
  await eventually(() => sh("test -e /run/tenant-ticked && systemctl is-active cron"), 60_000);
  const timers = await sh("systemctl list-units --type=timer --state=active --plain --no-legend | cut -d' ' -f1");
  expect(timers.split("\n")).toEqual(["logrotate.timer", "tenant.timer"]);
});

test("charmhelpers works under a `dispatch` that replaces PYTHONPATH", async () => {
  packSurveyor("flat", "venv", "PYTHONPATH=lib:venv exec ./src/charm.py");
  await keelson("deploy", "flat", "flat");
  expect(await unitOf("flat")).toMatchObject({ status: "active", message: "jammy is recent" });
});

test("a venv that was made for another Python works, and so does a later one for the machine's own", async () => {
  const dispatch = `mkdir -p venv/bin; [ -e venv/bin/python ] || ln -s "$(command -v python3)" venv/bin/python
PYTHONPATH=$PWD/lib:$PWD/src exec "$PWD/venv/bin/python" src/charm.py`;
  for (const version of ["3.12", "3.13"]) {
    packSurveyor(version, `venv/lib/python${version}/site-packages`, dispatch);
    put(`${version}/venv/pyvenv.cfg`, "home = /usr/bin\ninclude-system-site-packages = false\n");
    await keelson("deploy", version, "nested");
    expect(await unitOf("nested")).toMatchObject({ status: "active", message: "jammy is recent" });
  }
  expect(await sh("cd /var/lib/juju/agents/unit-nested-0/charm/venv/lib; find python3.13 -maxdepth 0 -type d")).toBe(
    "python3.13",
  );
});

test("code that is compiled for another Python is named before and after it fails", async () => {
  put("native/metadata.yaml", "name: native");
  put("native/dispatch", "#!/bin/sh\nPYTHONPATH=lib:venv exec python3 -c 'import gears'\n");
  put("native/venv/gears.cpython-310-x86_64-linux-gnu.so", "");
  const { code, stderr } = await attempt("deploy", "native");
  expect(code).toBe(1);
  expect(stderr).toContain("native has code that is compiled for Python 3.10 (gears), and Debian 13 has 3.13.");
  expect(stderr).toContain("the machine lacks python3.10, for which the charm has compiled gears");
  await keelson("remove-application", "native", "--yes");
});

test("PyYAML installs from a wheelhouse whose Cython is too old to build it", async () => {
  put("pyyaml-6.0.99/PKG-INFO", "Metadata-Version: 2.1\nName: PyYAML\nVersion: 6.0.99\n");
  put("pyyaml-6.0.99/pyproject.toml", '[build-system]\nrequires = ["Cython>=3.0"]\n');
  put("pyyaml-6.0.99/lib/yaml/__init__.py", 'origin = "wheelhouse"\n');
  mkdirSync(join(site.directory, "builder/wheelhouse"));
  await succeed(["tar", "-czf", "builder/wheelhouse/pyyaml-6.0.99.tar.gz", "pyyaml-6.0.99"], { cwd: site.directory });
  await keelson("deploy", "builder");
  expect(await unitOf("builder")).toMatchObject({ status: "active", message: "wheelhouse debian" });
});

test("a charm can remove a user with their home", async () => {
  await keelson("remove-application", "tenant", "--yes");
  expect(await sh("ls /home; ls /var/backups | grep lodger")).toMatch(/^ubuntu\nlodger\.tar/);
});

test("an SSH host that has no Python gets the same, and loses the users and links when Keelson leaves", async ({
  onTestFinished,
}) => {
  const lan = await new Lan().open();
  onTestFinished(async () => {
    await site.try("down", "rented", "--yes", "--force");
    await lan.close();
  });
  lan.offer = "charms";
  const host = await lan.add("alpha");
  const rented = new Swarm(site, {
    name: "rented",
    engine: "swarm",
    provider: { type: "ssh", configFile: lan.configFile },
    nodeGroups: { managers: { role: "manager", hosts: ["alpha"] } },
  });
  await rented.up();
  expect(await host.sh("command -v python3 cron || true")).toBe("");
  expect(await site.try("deploy", "rented", "tenant", "--storage", "notes=1", "--timeout", "150s")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("will run on Debian 13"),
  });
  expect(await host.sh("cat /home/ubuntu/greeting; curl --silent localhost:8088")).toBe("Hello, world!\nhome");
  expect(await host.sh("cat /srv/notes/attached")).toBe("with Python");
  await rented.keelson("down", "--yes");
  expect(await host.sh("getent passwd ubuntu syslog || true; find /var/lib -maxdepth 1 -name juju")).toBe("");
});
