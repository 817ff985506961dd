/** Real files in a temporary directory. The Pythons are empty programs, and none is run. */
import { mkdirSync, mkdtempSync, readFileSync, readlinkSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { realSystem } from "../../real-system.ts";
import { UnitDirectory } from "../../unit-runtime/unit-directory.ts";
import { suitPython } from "./python.ts";

const top = realpathSync(mkdtempSync(join(tmpdir(), "keelson-")));
afterAll(() => rmSync(top, { recursive: true }));

async function unitWith(files, id = "debian") {
  const root = mkdtempSync(join(top, "machine-"));
  const real = realSystem();
  const system = { ...real, read: (path) => (path === "/etc/os-release" ? `ID=${id}\n` : real.read(path)) };
  const put = (path, content = "") => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content, { mode: 0o755 });
  };
  put("usr/python3.13");
  await system.link(join(root, "usr/python3"), "python3.13");
  for (const [path, content] of Object.entries(files)) put(`unit/charm/${path}`, content);
  const directory = new UnitDirectory(join(root, "unit"), system);
  await directory.write("unpacked", { sha256: "a", paths: Object.keys(files) });
  const suit = () => suitPython({ directory, system, hookTools: join(root, "tools") }, `${root}/local:${root}/usr`);
  return { root, put, suit, system, inCharm: (path) => join(directory.charm, path) };
}

const venv = {
  dispatch: "",
  "venv/pyvenv.cfg": "home = /usr/bin\nversion = 3.12.3\n",
  "venv/lib/python3.12/site-packages/gears.cpython-312-x86_64-linux-gnu.so": "",
};

test("a charm with compiled code moves to its own Python once the machine has that", async () => {
  const { root, put, suit, inCharm } = await unitWith(venv);
  expect((await suit()).mismatch).toBe("the machine lacks python3.12, for which the charm has compiled gears");
  expect(readlinkSync(inCharm("venv/lib/python3.13"))).toBe("python3.12");

  put("local/python3.12");
  const { environment, mismatch } = await suit();
  expect(mismatch).toBeUndefined();
  expect(realpathSync(join(environment.PATH.split(":")[0], "python3"))).toBe(`${root}/local/python3.12`);
  expect(readlinkSync(inCharm("venv/bin/python"))).toBe(`${root}/local/python3.12`);
  expect(readFileSync(inCharm("venv/pyvenv.cfg"), "utf8")).toBe(`home = ${root}/local\nversion = 3.12.3\n`);
});

test("a reactive charm with compiled wheels makes its venv again with their Python, unless it is in use", async () => {
  const { root, put, suit, system } = await unitWith({ "wheelhouse/gears-1-cp312-cp312-linux_x86_64.whl": "" });
  const versions = () => system.list(join(root, "unit/.venv/lib"));
  put("unit/.venv/lib/python3.13/file");
  put("local/python3.12");
  expect((await suit()).environment).toMatchObject({
    PATH: `${root}/local:${root}/usr`,
    VIRTUALENV_TRY_FIRST_WITH: `${root}/local/python3.12`,
  });
  expect(versions()).toEqual([]);

  put("unit/.venv/lib/python3.13/file");
  put("unit/charm/wheelhouse/.bootstrapped");
  await suit();
  expect(versions()).toEqual(["python3.13"]);
});

test("a charm's own Python and its own sitecustomize are left as they are", async () => {
  const own = { "venv/bin/python": "mine", "lib/sitecustomize.py": "mine" };
  const { suit, system, inCharm } = await unitWith({ ...venv, ...own });
  expect((await suit()).mismatch).toBeUndefined();
  for (const [path, content] of Object.entries({ ...venv, ...own })) expect(system.read(inCharm(path))).toBe(content);
});

test.each([
  ["debian", true],
  ["ubuntu", false],
])("on %s, whether charmhelpers needs the shim is %s", async (id, isNeeded) => {
  const { suit, system, inCharm } = await unitWith({ dispatch: "" }, id);
  const { environment } = await suit();
  const places = [inCharm("lib"), environment.PYTHONPATH];
  expect(places.map((place) => system.list(place).includes("sitecustomize.py"))).toEqual([isNeeded, isNeeded]);
});
