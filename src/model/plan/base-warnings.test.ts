import { expect, test } from "vitest";
import { baseWarnings } from "./base-warnings.ts";

const nodeGroups = { control: { role: "control-plane" }, workers: { role: "worker" } };
const noble = { bases: [{ name: "ubuntu", channel: "24.04/stable", architectures: ["amd64"] }] };
const compiled = { ...noble, python: { version: "3.12", compiled: ["rpds"] } };
const on = (name, version, more = {}) => ({ group: "workers", system: { name, version }, ...more });

function warn(meta, machines, { type = "ssh", to = undefined } = {}) {
  const spec = { engine: "kubernetes", provider: { type }, nodeGroups, applications: { db: { to } } };
  return baseWarnings({ all: () => machines }, spec, "db", meta);
}

test("nothing is said where the base is the machines', or where the charm names none", () => {
  expect(warn(compiled, [on("ubuntu", "24.04", { architecture: "amd64" })])).toEqual([]);
  expect(warn({ series: ["jammy", "noble"] }, [on("ubuntu", "22.04")])).toEqual([]);
  expect(warn({}, [on("debian", "13")])).toEqual([]);
  expect(warn({ ...noble, platform: "kubernetes" }, [on("debian", "13")])).toEqual([]);
});

test.each([
  [
    on("debian", "13"),
    "Debian 13. Its packages may have other names or versions there, and it fails if it needs a snap",
  ],
  [on("ubuntu", "22.04"), "Ubuntu 22.04. Its packages have other versions there"],
  [on("fedora", "42"), "Fedora 42. It fails there if it uses apt"],
])("each other system is named once, with what may follow", (machine, words) => {
  expect(warn(noble, [machine, machine, on("ubuntu", "24.04")])).toEqual([
    expect.stringContaining(`db is built for Ubuntu 24.04, and will run on ${words}`),
  ]);
});

test("compiled code is named unless the machines have its Python", () => {
  expect(warn(compiled, [on("debian", "13")])[1]).toMatch(/3\.12 \(rpds\), and Debian 13 has 3\.13.*`python3\.12`/);
  expect(warn({ ...noble, python: { version: "3.13", compiled: ["rpds"] } }, [on("debian", "13")])).toHaveLength(1);
  expect(warn({ ...noble, python: { version: "3.12", compiled: [] } }, [on("debian", "13")])).toHaveLength(1);
  expect(warn(noble, [on("ubuntu", "24.04", { architecture: "arm64" })])).toEqual([
    "db is built for amd64, so nothing that it has compiled runs on arm64.",
  ]);
});

test("a principal is held against its own group, and a subordinate against every machine", () => {
  const machines = [on("ubuntu", "24.04"), on("debian", "13", { group: "control" })];
  expect(warn(noble, machines)).toEqual([]);
  expect(warn(noble, machines, { to: "control" })).toHaveLength(1);
  expect(warn({ ...noble, subordinate: true }, machines)).toHaveLength(1);
});

test("before there are machines, only the local provider knows what they will run", () => {
  expect(warn(noble, [], { type: "local" })[0]).toContain("will run on Debian 13");
  expect(warn(noble, [{ group: "workers" }])[0]).toContain("machines that turn out to run anything else");
});
