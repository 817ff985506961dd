import { expect, test } from "vitest";
import { parseHeader } from "../../model/backup/header.ts";
import { findRelease } from "../../releases/minors.ts";
import { describeSteps } from "../../releases/wording.ts";
import { parseSpec, withPositions } from "../../spec/cluster-file.ts";
import { checkWithEngine, kindOf } from "../index.ts";
import { addonsFrom, reviseAddonVersions, withAddonVersions } from "./addon-versions.ts";

const upstream = { source: "upstream", reason: "dl.k8s.io answers", hint: "" };
const packages = { source: "packages", reason: "KEELSON_SOURCE is packages", hint: "Set KEELSON_MIRROR." };
const { upstream: core, addons: table } = findRelease("1.37");

const specWith = (addons) =>
  parseSpec({ name: "demo", nodeGroups: { control: { role: "control-plane" } }, addons }, checkWithEngine);

test("upstream has every add-on from 1.31 on, and packages have none", () => {
  expect(addonsFrom("upstream")).toEqual(["metrics", "loadBalancer", "ingress"]);
  expect(addonsFrom("upstream", "1.31")).toEqual(addonsFrom("upstream"));
  expect([...addonsFrom("upstream", "1.30"), ...addonsFrom("packages")]).toEqual([]);
});

test("a new cluster records only the add-ons that it has, and their images and definitions are among its artifacts", () => {
  expect(withAddonVersions(specWith({ metrics: false }), core, upstream)).toEqual(core);
  const spec = specWith({ ingress: true });
  const running = withAddonVersions(spec, core, upstream);
  expect(running).toEqual({ ...core, traefik: table.traefik, gatewayApi: table.gatewayApi });
  expect(kindOf(spec).expand(spec, { running, ahead: [] }).artifacts).toEqual(
    expect.arrayContaining([`traefik-image@${table.traefik}`, `gateway-api-definitions@${table.gatewayApi}`]),
  );
});

test("machines need not keep the image or the definitions of an add-on that has been turned off", () => {
  const spec = specWith({ metrics: true });
  const ids = ["traefik-image@1", "metallb-definitions@1", "metrics-server-image@1", "coredns-image@1", "kubelet@1"];
  expect(ids.filter((id) => kindOf(spec).isUnused(spec, id))).toEqual(ids.slice(0, 2));
});

test("an add-on that cannot be had is refused, and the command can add its line", () => {
  const message =
    "addons.ingress: Traefik cannot be had from packages, which Keelson uses because KEELSON_SOURCE is packages. Set KEELSON_MIRROR. Or remove this line.";
  expect(() => withAddonVersions(specWith({ ingress: true }), core, packages)).toThrow(
    expect.objectContaining({ message }),
  );
  const file = Buffer.from("name: demo\naddons:\n  ingress: true\n");
  expect(withPositions(`${message}\naddons.other: is absent`, file, "cluster.yaml")).toBe(
    `cluster.yaml:3:12  ${message}\naddons.other: is absent`,
  );
  expect(() => withAddonVersions(specWith({ metrics: true }), findRelease("1.30").upstream, upstream)).toThrow(
    "once the cluster runs 1.31 or later",
  );
});

test.each([
  [findRelease("1.30").upstream, "once the cluster runs 1.31 or later"],
  [{ ...core, containerd: "host" }, "Run `keelson up` once without this line"],
])("an add-on that would hold up the very upgrade that it needs is refused", (running, message) => {
  const record = { running, ahead: [core] };
  expect(() => reviseAddonVersions(specWith({ metrics: true }), record, upstream)).toThrow(message);
});

test("an add-on comes and goes with no step, also in the middle of an upgrade", () => {
  const older = { ...core, coredns: "1.0.0" };
  const record = { running: older, ahead: [core] };
  const on = reviseAddonVersions(specWith({ loadBalancer: true }), record, upstream);
  const { metallb } = table;
  expect(on).toEqual({ running: { ...older, metallb }, ahead: [{ ...core, metallb }] });
  expect(reviseAddonVersions(specWith({}), on, upstream)).toEqual(record);
});

test("a newer version in the table is a last step, and what runs stays as it is until then", () => {
  const running = { ...core, coredns: "1.0.0", metallb: "0.1.0", metricsServer: "99.0.0" };
  const spec = specWith({ loadBalancer: true, metrics: true });
  const revised = reviseAddonVersions(spec, { running, ahead: [core] }, upstream);
  expect(revised.running).toEqual(running);
  expect(describeSteps(running, revised.ahead)).toEqual([
    { name: "CoreDNS", detail: `1.0.0 → ${core.coredns}` },
    { name: "add-ons", detail: `MetalLB 0.1.0 → ${table.metallb}` },
  ]);
});

test("a cluster keeps an add-on that its source no longer has", () => {
  const record = { running: { ...core, metallb: "0.1.0" }, ahead: [] };
  expect(reviseAddonVersions(specWith({ loadBalancer: true }), record, packages)).toEqual(record);
});

test("a backup's header is read with add-ons' versions and without them", () => {
  const snapshot = { sha256: "0".repeat(64), size: 1 };
  for (const components of [core, { ...core, ...table }]) {
    const header = { spec: {}, authorities: {}, secrets: {}, images: [], snapshot, components };
    expect(parseHeader(JSON.stringify(header)).components).toEqual(components);
  }
});
