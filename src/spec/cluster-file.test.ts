import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { KeelsonError } from "../basics/errors.ts";
import { toYaml } from "../basics/yaml/to-yaml.ts";
import { checkWithEngine } from "../engines/index.ts";
import { parseClusterFile } from "./cluster-file.ts";
import { asFile } from "./export.ts";
import { clusterFileSchema } from "./json-schema.ts";

const base = `name: demo
nodeGroups:
  control:
    role: control-plane
  workers:
    role: worker
    count: 2
`;
const read = (content) => parseClusterFile(Buffer.from(content), "cluster.yaml", checkWithEngine);

function problems(content) {
  try {
    read(content);
  } catch (error) {
    expect(error).toMatchObject({ code: "invalid" });
    return error.message.split("\n");
  }
  return [];
}

test("defaults are filled in", () => {
  const group = { labels: {}, taints: [], maxUnavailable: 1, autoRepair: false, config: {} };
  expect(read(base)).toEqual({
    apiVersion: "keelson/v1",
    name: "demo",
    engine: "kubernetes",
    provider: { type: "local", egress: true },
    nodeGroups: {
      control: { role: "control-plane", count: 1, ...group },
      workers: { role: "worker", count: 2, ...group },
    },
    network: { cni: "bridge", podCidr: "10.244.0.0/16", serviceCidr: "10.96.0.0/16", dnsDomain: "cluster.local" },
  });
});

describe("scalars are read as they were typed", () => {
  test("an unquoted 1.30", () => {
    expect(read(`${base}version: 1.30`).version).toBe("1.30");
    expect(read('{"name": 007, "version": 1.30, "nodeGroups": {"c": {"role": "master"}}}')).toMatchObject({
      name: "007",
      version: "1.30",
    });
  });

  test("labels that YAML would take for something else stay text, and are quoted on the way out", () => {
    const labels = { a: "on", b: "no", c: "true", d: "010", e: "1e3", f: "null", g: "", h: "1.10", y: "2024-01-01" };
    const spec = read(
      `${base}    labels:\n${Object.entries(labels)
        .map(([key, value]) => `      ${key}: ${value}\n`)
        .join("")}`,
    );
    expect(spec.nodeGroups.workers.labels).toEqual(labels);
    for (const version of ["1.1", "1.2"])
      expect(parse(toYaml(spec), { version }).nodeGroups.workers.labels).toEqual(labels);
  });
});

test.each(
  Object.entries({
    "a byte order mark": `\uFEFF${base}`,
    CRLF: base.replaceAll("\n", "\r\n"),
    "CR alone": base.replaceAll("\n", "\r"),
    "UTF-16": Buffer.from(`\uFEFF${base}`, "utf16le"),
    "big-endian UTF-16": Buffer.from(`\uFEFF${base}`, "utf16le").swap16(),
    "a Latin-1 comment": Buffer.from(`# caf\xe9\n${base}`, "latin1"),
    "document markers": `---\n${base}...\n---\n`,
    "anchors and merges":
      "name: demo\nnodeGroups:\n  workers: &w {role: worker, count: 2}\n  control: {<<: *w, role: control-plane, count: 1}",
    JSON: JSON.stringify(parse(base), null, "\t"),
    "other letter case": `${base.replace("control-plane", "Control-Plane")}engine: Kubernetes\nprovider: LOCAL\nnetwork: {cni: Bridge}`,
    "Swarm's word for the role": base.replace("control-plane", "manager"),
    "empty sections": `${base}    labels:\n    taints:\nnetwork:\napplications: {}\nrelations: []\noperators: {}`,
  }),
)("a file with %s reads the same", (_, content) => {
  expect(read(content)).toEqual(read(base));
});

describe("errors say where, and what to do", () => {
  test("a misspelt key", () => {
    expect(problems(base.replace("count", "cout"))).toEqual([
      'cluster.yaml:7:5  nodeGroups.workers: unknown field "cout". Did you mean "count"?',
    ]);
  });

  test("a tab", () => {
    expect(problems(base.replace("    count", "\tcount"))).toEqual([
      "cluster.yaml:7:1  a tab is used for indentation. Replace it with spaces.",
    ]);
  });

  test("what comes with pasted text", () => {
    expect(problems(base.replace("name: ", "name:\u00A0"))).toEqual([
      expect.stringMatching(/^cluster.yaml:1:6 {2}this is a non-breaking space/),
    ]);
    expect(problems(`\`\`\`yaml\n${base}`)).toEqual(["cluster.yaml:1:1  this is a Markdown fence. Remove the line."]);
    expect(problems(base.replace("count: 2", "count:2"))).toEqual([
      expect.stringMatching(/^cluster.yaml:7:5 {2}expected `key: value`/),
    ]);
  });

  test("all of them in one report, in the order of the file", () => {
    const content = `${base}    count: 3\n    labels: {"a b": c}\n    taints: [a:NoSchedul]\nnetwork:\n  cni: [vxlan, bridg]\n  serviceCidr: 10.244.128.0/20\nprovider: {egres: no}`;
    expect(problems(content)).toEqual([
      'cluster.yaml:8:5  nodeGroups.workers: duplicate key "count", first on line 7. Remove one.',
      expect.stringMatching(/^cluster.yaml:9:14 {2}nodeGroups.workers.labels: "a b" is not a valid key/),
      'cluster.yaml:10:14  nodeGroups.workers.taints[0]: unknown taint effect "NoSchedul". Did you mean "NoSchedule"?',
      'cluster.yaml:12:16  network.cni[1]: unknown value "bridg". Did you mean "bridge"?',
      expect.stringMatching(/^cluster.yaml:13:16 {2}network.serviceCidr: the pod range 10.244.0.0\/16 overlaps/),
      'cluster.yaml:14:12  provider: unknown field "egres". Did you mean "egress"?',
    ]);
  });

  test("a mistake does not bring errors that only follow from it", () => {
    expect(problems(base.replace("control-plane", "control-plan"))).toHaveLength(1);
  });

  test.each(
    [
      ["", "the file is empty"],
      ["- a", "expected a map, not a list"],
      [`${base}---\n${base}`, "a second document"],
      [base.replace("name: demo", ""), "name: is missing"],
      [base.replace("demo", "My Demo"), "not a valid name"],
      [base.replace("workers:", "workers-1:"), "not a valid name"],
      [base.replace("workers:", "etcd:"), "built-in application"],
      [base.replace("workers:", "localhost:"), "reserved"],
      [base.replace("workers:", "__proto__:"), "cannot be a key"],
      [base.replace("role: worker", "role: master"), "there is only one"],
      [base.replace("control-plane", "worker"), "no group is the control plane"],
      [base.replace("control-plane", "control-plane\n    count: 2"), "odd count"],
      [base.replace("count: 2", "count: two"), 'a whole number from 0 to 5000, not "two"'],
      [base.replace("count: 2", "count: -1"), "a whole number from 0"],
      [base.replace("count: 2", "count: 1.5"), "a whole number from 0"],
      [base.replace("count: 2", "count: *none"), "no anchor &none"],
      [`${base}    maxUnavailable: 0%`, "not a percentage"],
      [`${base}    config: {gpus: auto}`, 'Did you mean "gpu"?'],
      [`${base}    config: {gpu: maybe}`, "must be one of auto, true, false"],
      [`${base}    config: {version: 1.30.0}`, 'unknown option "version"'],
      [`${base}    taints: [a=1:NoSchedule, a=2:noschedule]`, "given twice"],
      [`${base}version: 1.3`, "1.3 is not supported"],
      [`${base}apiVersion: keelson/v2`, "unknown value"],
      [`${base}provider: {type: existing}`, '"nodeGroups" has no use with an existing cluster'],
      [`${base}applications: {web: {charm: ./web, storagePool: fast}}`, 'unknown storage pool "fast"'],
      [`${base}operators: {resourceTags: {juju-model-uuid: x}}`, "is reserved"],
      [`${base}operators: {imageRepository: {repository: "a b"}}`, "not valid"],
      [`${base}operators: {imageRepository: '{"repository": "a"'}`, "nor a whole JSON object"],
      [`${base}network: {cni: bridge, defaultCni: vxlan}`, "is not in network.cni"],
      [`${base}network: {podCidr: 10.244.1.0/16}`, "Did you mean 10.244.0.0/16?"],
      [`${base}network: {podCidr: 10.244.0.0/23}`, "2 subnets of /24, and 3 nodes"],
      [`${base}network: {serviceCidr: 127.0.0.0/16}`, "loopback"],
      [`${base}network: {apiEndpoint: "https://a"}`, "not a host"],
      [`${base}network: {nodePortAddresses: [primary]}`, "0.0.0.0/0 for every address"],
      [`${base}network: {nodePortAddresses: [192.0.2.7/24]}`, "Did you mean 192.0.2.0/24?"],
      [`${base}network: {nodePortAddresses: [127.0.0.1/32]}`, "is on loopback"],
    ].map((row) => row.reverse()),
  )("%s", (message, content) => {
    expect(problems(content)).toEqual([expect.stringMatching(/^cluster\.yaml:\d+:\d+ {2}/)]);
    expect(problems(content)[0]).toContain(message);
  });
});

describe("a file that is built to exhaust the reader is refused", () => {
  const bomb = Array.from(
    { length: 30 },
    (_, level) => `a${level + 1}: &a${level + 1} [${Array(9).fill(`*a${level}`)}]`,
  );
  test.each([
    ["too large", `${base}#${"x".repeat(1024 * 1024)}`, "larger than 1 MiB"],
    ["nested in brackets", `a: ${"[".repeat(500_000)}`, "more than 64 levels"],
    ["nested in lists", `${"- ".repeat(400_000)}a`, "more than 64 levels"],
    ["an alias of itself", "a: &a [*a]", "more than 64 levels"],
    ["exploding aliases", `a0: &a0 x\n${bomb.join("\n")}`, "holds too much data"],
    ["a large text repeated", `a: &a ${"x".repeat(900_000)}\nb: [${Array(5000).fill("*a")}]`, "holds too much data"],
    ["UTF-16 with no mark", Buffer.from(base, "utf16le"), "UTF-16 with no byte order mark"],
    ["a Latin-1 value", Buffer.from(`${base}    labels: {a: caf\xe9}\n`, "latin1"), "is not UTF-8"],
    ["not text", Buffer.from([0x7f, 0x45, 0x4c, 0x46, 2, 1, 1, 0, 0]), "not a text file"],
  ])("%s", (_, content, message) => {
    expect(problems(content)).toEqual([expect.stringContaining(message)]);
  });
});

describe("properties", () => {
  const word = fc.oneof(
    fc.constantFrom("on", "No", "null", "0x1F", "1.0", "1e5", "0o7", "y"),
    fc.stringMatching(/^[a-zA-Z0-9]([\w.-]{0,8}[a-z0-9])?$/),
  );

  test("what is exported reads back the same", () => {
    const group = fc.record({
      labels: fc.dictionary(word, word),
      count: fc.nat(20),
      maxUnavailable: fc.constantFrom(1, 3, "25%"),
      autoRepair: fc.boolean(),
    });
    const property = fc.property(group, fc.constantFrom("1.30", "1.34.0"), (workers, version) => {
      const spec = read(
        JSON.stringify({
          name: "a",
          version,
          nodeGroups: { c: { role: "master" }, w: { role: "worker", ...workers } },
        }),
      );
      expect(spec.nodeGroups.w).toMatchObject(workers);
      expect(read(toYaml(spec))).toEqual(spec);
    });
    fc.assert(property, { seed: 1 });
  });

  test("any damage gives a spec or a clear error", () => {
    const full = toYaml(read(base));
    const scrap = fc.oneof(
      fc.string({ maxLength: 4 }),
      fc.constantFrom("\n", "\t", ": ", "- ", "&a ", "*a", "<<: ", "{", "[", "? ", "!!set ", "|\n"),
    );
    const property = fc.property(
      fc.array(fc.tuple(fc.nat(full.length), fc.nat(30), scrap), { maxLength: 4 }),
      (edits) => {
        try {
          expect(
            read(edits.reduce((text, [at, cut, added]) => text.slice(0, at) + added + text.slice(at + cut), full)),
          ).toHaveProperty("nodeGroups");
        } catch (error) {
          expect(error).toBeInstanceOf(KeelsonError);
          expect(error.message).toMatch(/^cluster\.yaml/);
          expect(error.message).not.toMatch(/undefined|Invalid input/);
        }
      },
    );
    fc.assert(property, { seed: 2, numRuns: 1500 });
  });
});

test("the JSON Schema in the repository is current", () => {
  expect(JSON.parse(readFileSync(new URL("../../schema/cluster.schema.json", import.meta.url), "utf8"))).toEqual(
    clusterFileSchema(),
  );
});

describe("providers and engines", () => {
  const ssh = "name: a\nprovider: ssh\nnodeGroups:\n  c: {role: master, hosts: [x]}\n";
  const cloud =
    "name: a\nprovider: {type: openstack, externalNetwork: public}\nnodeGroups:\n  c: {role: master, flavor: f, image: i}\n";

  test("hosts give the count, the network is vxlan away from this machine, and noProxy may be one line", () => {
    const spec = read(
      `${ssh}  w: {role: worker, hosts: [y, me@z]}\nnetwork: {proxy: {http: "http://p:1", noProxy: "a, .b"}}`,
    );
    expect([spec.nodeGroups.w.count, spec.network.cni, spec.network.proxy.noProxy]).toEqual([2, "vxlan", ["a", ".b"]]);
  });

  test.each([ssh, cloud, `${base}engine: swarm`, `${ssh}engine: swarm`])(
    "what export prints of %j reads back the same",
    (content) => {
      expect(read(toYaml(asFile(read(content))))).toEqual(read(content));
    },
  );

  test.each([
    ["nodeGroups.c.hosts: a control plane needs an odd count", ssh.replace("[x]", "[x, y]")],
    ["x is already in c", `${ssh}  w: {role: worker, hosts: [root@X:22]}`],
    ["is 3, but `hosts` lists 1", `${ssh}  w: {role: worker, hosts: [y], count: 3}`],
    ["a group lists its machines", `${ssh}  w: {role: worker}`],
    ["never replaces a host of yours", `${ssh}  w: {role: worker, hosts: [y], autoRepair: true}`],
    ['"-oProxyCommand=x" is not a host', ssh.replace("[x]", "[-oProxyCommand=x]")],
    ["needs `provider: ssh`", `${base}    hosts: [a, b]`],
    ["needs `provider: openstack`", `${base}    flavor: big`],
    ['unknown field "identityfile". Did you mean "identityFile"?', ssh.replace("ssh", "{type: SSH, identityfile: k}")],
    ['unknown value "shh". Did you mean "ssh"?', base.replace("\n", "\nprovider: {type: shh}\n")],
    ["is not a URL such as", `${base}network: {proxy: {http: "proxy:3128"}}`],
    ["names no proxy", `${base}network: {proxy: {noProxy: [a]}}`],
    ["a swarm runs the Docker", `${base}engine: swarm\nversion: 20.10`],
    ["a swarm has no taints", `${base}    taints: ["a:NoSchedule"]\nengine: swarm`],
    ["means nothing to a swarm", `${base}engine: swarm\nnetwork: {cni: vxlan}`],
    ["provider.externalNetwork: is missing", cloud.replace(", externalNetwork: public", "")],
    ["nodeGroups.c.image: is missing", cloud.replace(", image: i", "")],
    ["is not a size with a unit", cloud.replace("image: i", "image: i, volumeSize: 10")],
    [
      'unknown field "availabilty_zone". Did you mean',
      cloud.replace("public", "public, settings: {availabilty_zone: a}"),
    ],
    ["drop the bridge network's packets", `${cloud}network: {cni: bridge}`],
    ["overlaps the servers' network", `${cloud}network: {podCidr: 10.0.0.0/16}`],
  ])("%s", (message, content) => {
    expect(problems(content)).toEqual([expect.stringMatching(/^cluster\.yaml:\d+:\d+ {2}/)]);
    expect(problems(content)[0]).toContain(message);
  });

  test("every example is valid", () => {
    const directory = join(import.meta.dirname, "../../examples");
    const files = readdirSync(directory).filter((name) => name.endsWith(".yaml"));
    expect(files.flatMap((name) => problems(readFileSync(join(directory, name))))).toEqual([]);
    expect(files.length).toBeGreaterThan(3);
  });
});
