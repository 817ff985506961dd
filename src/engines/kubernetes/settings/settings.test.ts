import fc from "fast-check";
import { parse, stringify } from "smol-toml";
import { describe, expect, test } from "vitest";
import { toYaml } from "../../../basics/yaml/to-yaml.ts";
import { configFile, configText, ignoredTables } from "../../../charms/kubernetes/containerd/config.ts";
import { applySpec } from "../../../controller/edits/edits.ts";
import { accessNeeded } from "../../../model/access/access.ts";
import { eventOf } from "../../../model/access/change-events.ts";
import { configFor } from "../../../model/access/secret-settings.ts";
import { createCluster, describeChange } from "../../../model/plan/plan.ts";
import { Draft, Snapshot } from "../../../model/state/state.ts";
import { releases } from "../../../releases/releases.ts";
import { applyPatch } from "../../../sdk/index.ts";
import { parseClusterFile, parseSpec } from "../../../spec/cluster-file.ts";
import { asFile } from "../../../spec/export.ts";
import { checkWithEngine } from "../../index.ts";
import { tablesOf } from "./containerd-toml.ts";

const references = {
  "kubelet.yaml": "kind: KubeletConfiguration\nproviderID: hush-provider\nregistryBurst: 3\n",
  "broken.yaml": "a: 1\nb: hush: c\n",
  "broken.toml": "a = 1\nhush hush\n",
  "note.txt": "hush-note\n",
};

const read = (text) =>
  parseClusterFile(Buffer.from(text), "cluster.yaml", checkWithEngine, ({ file }) => references[file]);

/** `group` is on the fourth line, and `top` on the fifth. */
const specWith = ({ control = "", group = "", top = "" }) =>
  read(`name: demo\nnodeGroups:\n  control: {role: master, ${control}}\n  workers: {role: worker, ${group}}\n${top}`);

function planBetween(before, after) {
  const draft = new Draft(new Snapshot(), 0);
  createCluster(draft, "uuid", specWith(before), releases.at(-1).upstream);
  applySpec(draft, specWith(before), "file");
  const applications = draft.all("application");
  const changes = applySpec(draft, specWith(after), "file");
  return { draft, changes, applications };
}

describe("reading", () => {
  test("a document keeps YAML's types, and the rest of the file stays text", () => {
    const group = `labels: {a: 1.30}, kubelet: {registryBurst: 3, failSwapOn: true, podPidsLimit: null,
      memoryThrottlingFactor: 0.9, kubeReserved: {cpu: "1"}, providerID: 010, clusterDNS: [10.0.0.1]}`;
    const spec = specWith({ group, top: "kubernetes: {etcd: {args: {a: 1.30, b: [x, y z]}}}" });
    expect(spec.nodeGroups.workers.labels).toEqual({ a: "1.30" });
    expect(spec.kubernetes.etcd.args).toEqual({ a: "1.30", b: ["x", "y z"] });
    expect(spec.nodeGroups.workers.kubelet).toEqual({
      registryBurst: 3,
      failSwapOn: true,
      podPidsLimit: null,
      memoryThrottlingFactor: 0.9,
      kubeReserved: { cpu: "1" },
      providerID: "010",
      clusterDNS: ["10.0.0.1"],
    });
    expect(read(toYaml(asFile(spec)))).toEqual(spec);
  });

  test("a document from a file is parsed, a text keeps its line break, and both survive the controller and an export", () => {
    const spec = specWith({
      group:
        "kubelet: {file: kubelet.yaml}, files: {/a: {file: note.txt}, /b: {content: {file: note.txt}, mode: 0644}}",
    });
    expect(spec.nodeGroups.workers.kubelet.registryBurst).toBe(3);
    expect(spec.nodeGroups.workers.files).toEqual({
      "/a": "hush-note\n",
      "/b": { content: "hush-note\n", mode: "0644" },
    });
    expect(parseSpec(JSON.parse(JSON.stringify(spec)), checkWithEngine)).toEqual(spec);
    expect(toYaml(asFile(spec))).not.toContain("hush");
    expect(read(toYaml(asFile(spec)))).toEqual(spec);
  });

  test("any document survives an export", () => {
    const keys = fc.stringMatching(/^x[a-z./]{0,6}$/);
    const scalars = fc.oneof(
      fc.string(),
      fc.integer(),
      fc.boolean(),
      fc.constantFrom(null, "1", "true", "no", "~", 0.5),
    );
    const property = fc.property(fc.dictionary(keys, fc.oneof(scalars, fc.array(scalars))), (config) => {
      const spec = parseSpec({ ...specWith({}), kubernetes: { scheduler: { config } } }, checkWithEngine);
      expect(read(toYaml(asFile(spec)))).toEqual(spec);
    });
    fc.assert(property, { seed: 15, numRuns: 30 });
  });

  const flags = (name, args) => ({ top: `kubernetes: {${name}: {args: {${args}}}}` });
  const dns = (fields) => ({ top: `network: {dns: {${fields}}}` });

  test.each([
    [flags("apiServer", "etcd-servers: x"), '"etcd-servers" cannot be set'],
    [flags("apiServer", "service-cluster-ip-range: x"), "follows from network.serviceCidr"],
    [flags("apiServer", "authorization-mode: RBAC"), "must have Node and RBAC"],
    [flags("apiServer", "--v: 2"), "with no leading dashes"],
    [{ ...flags("apiServer", "v: 2"), control: "config: {api-extra-args: v=3}" }, "also in the option api-extra-args"],
    [flags("etcd", "data-dir: /x"), '"data-dir" cannot be set'],
    [flags("etcd", "force-new-cluster: true"), '"force-new-cluster" cannot be set'],
    [flags("kubeProxy", "masquerade-all: true"), "would be ignored beside a configuration file"],
    [{ top: "kubernetes: {etcd: {config: {}}}" }, 'unknown field "config"'],
    [{ top: "kubernetes: {kubeProxy: {config: {mode: ipvs}}}" }, '"mode" cannot be set'],
    [{ top: "kubernetes: {scheduler: {config: {clientConnection: null}}}" }, "must be a map"],
    [{ top: "kubernetes: {scheduler: {config: {kind: Pod}}}" }, "must be KubeSchedulerConfiguration"],
    [
      { top: "kubernetes: {podSecurity: baseline, apiServer: {args: {admission-control-config-file: /a}}}" },
      "kubernetes.podSecurity: would be ignored",
    ],
    [{ group: "kubelet: {shutdownGracePerod: 30s}" }, 'Did you mean "shutdownGracePeriod"?'],
    [{ group: "kubelet: {maxPods: 5}" }, "option max-pods"],
    [{ group: "kubelet: {authentication: {anonymous: {enabled: true}}}" }, '"authentication.anonymous" cannot be set'],
    [{ group: "kubelet: [a]" }, "expected a map of settings"],
    [{ group: "kubelet: {file: broken.yaml}" }, "at its line 2, column 4. It comes from {file: broken.yaml}."],
    [{ group: "containerd: {file: broken.toml}" }, "is not valid TOML, at its line 2"],
    [{ group: "containerd: version = 2" }, '"version" cannot be set'],
    [{ group: `containerd: '[plugins."io.containerd.cri.v1.runtime".cni.conf_dir]'` }, '"cni.conf_dir" cannot be set'],
    [{ group: `containerd: ${"a.".repeat(500)}a = 1` }, "nested more than 64"],
    [{ group: "files: {etc/a: x}" }, "not a plain, absolute path"],
    [{ group: "files: {/etc/a/../keelson/x: x}" }, "not a plain, absolute path"],
    [{ group: "files: {/etc/keelson/x: x}" }, "/etc/keelson is Keelson's own"],
    [{ group: "files: {/var: x}" }, "cannot be written"],
    [{ group: "files: {/etc/systemd/system/kubelet.service.d/a.conf: x}" }, "part of a service of Keelson's"],
    [{ group: "files: {/a: x, /a/b: y}" }, "which is a file too"],
    [{ group: "files: {/a: {content: x, mode: 4755}}" }, "is not a mode"],
    [dns("upstreams: []"), "must list 1 to 15"],
    [dns("upstreams: [127.0.0.53]"), "the DNS pod itself"],
    [dns("upstreams: [10.96.0.10]"), "the cluster's DNS itself"],
    [dns('upstreams: ["10.0.0.1 {"]'), "is not an IPv4 address"],
    [dns("zones: {svc.cluster.local: [10.0.0.1]}"), "within cluster.local"],
    [dns('zones: {"a {": [10.0.0.1]}'), "a zone is a lower-case domain"],
    [{ top: "addons: {storage: maybe}" }, "expected true or false"],
    [{ top: "engine: swarm\nkubernetes: {podSecurity: baseline}" }, "means nothing to a swarm"],
    [{ top: "engine: swarm", group: "kubelet: {}" }, "means nothing to a swarm"],
  ])("%j is refused once, with its line", (parts, reason) => {
    expect(() => specWith(parts)).toThrow(reason);
    expect(() => specWith(parts)).toThrow(/^cluster\.yaml:[456]:\d+ {2}(?!.*hush).*$/);
  });
});

describe("a plan", () => {
  const named = (content) => ({
    control: `files: {/etc/policy: ${content}}`,
    top: "kubernetes: {apiServer: {args: {audit-policy-file: /etc/policy}}}",
  });

  test.each([
    [{}, { top: "kubernetes: {podSecurity: baseline}" }, ["control kube-apiserver"]],
    [{}, { top: "kubernetes: {etcd: {args: {a: b}}}" }, ["control etcd"]],
    [{}, { top: "kubernetes: {controllerManager: {args: {v: 2}}}" }, ["control kube-controller-manager"]],
    [{}, { top: "kubernetes: {scheduler: {config: {parallelism: 4}}}" }, ["control kube-scheduler"]],
    [{}, { top: "kubernetes: {kubeProxy: {args: {v: 2}}}" }, ["control kube-proxy", "workers kube-proxy"]],
    [{}, { group: "kubelet: {registryBurst: 3}, containerd: a = 1" }, ["workers containerd, kubelet"]],
    [{}, { group: "files: {/etc/a: b}" }, []],
    [named("one"), named("two"), ["control kube-apiserver"]],
  ])("from %j to %j, or back, restarts %j and needs a superuser of a local cluster", (one, other, restarts) => {
    for (const [before, after] of [
      [one, other],
      [other, one],
    ]) {
      const { changes } = planBetween(before, after);
      const found = changes.filter(({ kind }) => kind === "restart");
      expect(found.map(({ name, detail }) => `${name} ${detail.replace(", on each machine in turn", "")}`)).toEqual(
        restarts,
      );
      const [from, to] = [before, after].map((parts) => ({ spec: specWith(parts), placements: [] }));
      expect(accessNeeded(from, to, changes).level).toBe("superuser");
    }
  });

  test.each([
    [
      {},
      { top: "kubernetes: {podSecurity: privileged, etcd: {args: {}}}\naddons: {storage: true}\nnetwork: {dns: {}}" },
    ],
    [{}, { group: "kubelet: {}, containerd: '# nothing', files: {}" }],
    [{ group: "kubelet: {registryBurst: 3, eventBurst: 4}" }, { group: "kubelet: {eventBurst: 4, registryBurst: 3}" }],
    [
      { top: "network: {dns: {upstreams: [1.1.1.1, 2.2.2.2]}}" },
      { top: "network: {dns: {upstreams: [2.2.2.2, 1.1.1.1]}}" },
    ],
  ])("from %j to %j tells the machines nothing new", (before, after) => {
    const { draft, changes, applications } = planBetween(before, after);
    expect(draft.all("application")).toEqual(applications);
    expect(changes.filter(({ kind }) => kind === "restart")).toEqual([]);
  });

  test("lists each new setting, and neither events nor options give a secret away", () => {
    const { draft, changes } = planBetween(
      {},
      {
        group: "kubelet: {file: kubelet.yaml}, files: {/etc/a: hush}",
        top: "kubernetes: {scheduler: {args: {v: hush}}}\nnetwork: {dns: {zones: {a.example: [1.1.1.1]}}}\naddons: {storage: false}",
      },
    );
    expect(
      changes
        .filter(({ kind }) => kind === "setting")
        .map(describeChange)
        .sort(),
    ).toEqual([
      "add setting addons.storage (false; the volumes that exist are kept)",
      'add setting kubernetes.scheduler.args.v ("hush")',
      'add setting network.dns.zones.a.example (["1.1.1.1"]; the DNS pods are replaced in turn)',
      'add setting nodeGroups.workers.files./etc/a ("1 line")',
      'add setting nodeGroups.workers.kubelet ({"file":"kubelet.yaml"})',
    ]);
    const options = draft.all("application").map(({ name }) => configFor(draft, name, "superuser"));
    expect(JSON.stringify([changes.map(eventOf), options])).not.toContain("hush");
    expect(draft.get("application", "workers").config).not.toHaveProperty("scheduler-settings");
  });
});

describe("containerd's configuration", () => {
  const settings = (format) => ({
    format,
    pauseImage: "pause",
    cgroupDriver: "systemd",
    inContainer: false,
    network: { programs: "/bin", configs: "/etc" },
    programs: { shim: "/shim", runc: "/runc" },
  });
  const exactly = (text) => structuredClone(parse(text, { integersAsBigInt: true }));

  test.each([2, 3, 4])("in format %i is Keelson's with the user's merged in, whatever that holds", (format) => {
    const scalar = fc.oneof(
      fc.string({ unit: "binary-ascii" }),
      fc.bigInt(-9n, 9n),
      fc.boolean(),
      fc.constantFrom(1, 0.5),
    );
    const key = fc.oneof(
      fc.stringMatching(/^x[ -~]{0,4}$/),
      fc.constantFrom("disable_apparmor", "default_runtime_name"),
    );
    const flat = fc.dictionary(key, fc.oneof(scalar, fc.array(scalar), fc.array(fc.dictionary(key, scalar))), {
      maxKeys: 3,
    });
    const plugin = format === 2 ? "io.containerd.grpc.v1.cri" : "io.containerd.cri.v1.runtime";
    const property = fc.property(flat, flat, flat, flat, (top, own, containerd, runtime) => {
      const given = {
        ...top,
        plugins: { [plugin]: { ...own, containerd: { ...containerd, runtimes: { "a b": runtime } } } },
      };
      const text = stringify(given, { numbersAsFloat: true });
      const { content, mode } = configFile(settings(format), tablesOf(text));
      const required = { required_plugins: ["io.containerd.grpc.v1.cri"] };
      expect(exactly(content)).toEqual(
        applyPatch(exactly(configText(settings(format))), { ...exactly(text), ...required }),
      );
      expect(mode).toBe(0o600);
    });
    fc.assert(property, { seed: 15, numRuns: 40 });
  });

  test("tables for another major version are found", () => {
    const tables = tablesOf(
      '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.kata]\n[plugins."io.containerd.cri.v1.images"]',
    );
    expect(ignoredTables(2, tables)).toEqual(['plugins."io.containerd.cri.v1.images"']);
    expect(ignoredTables(4, tables)).toEqual(['plugins."io.containerd.grpc.v1.cri".containerd.runtimes.kata']);
  });
});
