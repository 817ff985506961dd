/** A cluster's stacks with no controller and no hosts. This stands in for the store and the provisioner. */
import { randomUUID } from "node:crypto";
import { checkWithEngine } from "../../src/engines/index.ts";
import { readCloudLogin } from "../../src/providers/openstack/clouds-file.ts";
import { Stacks } from "../../src/providers/openstack/stacks/stacks.ts";
import { shapeOf } from "../../src/providers/traits.ts";
import { cloudLoginMemo } from "../../src/spec/cloud-login.ts";
import { parseSpec } from "../../src/spec/cluster-file.ts";
import { systemClock } from "../../src/system/clock.ts";
import { allDone } from "../../src/system/concurrency.ts";

export class BareCluster {
  readonly uuid = randomUUID();
  readonly signal = new AbortController().signal;
  readonly warnings = [];
  readonly memos;
  readonly stacks = new Stacks("", systemClock);
  private all = [];

  constructor(
    cloud,
    readonly file,
  ) {
    this.memos = new Map([[cloudLoginMemo, JSON.stringify(readCloudLogin("test", cloud.environment))]]);
  }

  get spec() {
    return parseSpec(structuredClone(this.file), checkWithEngine);
  }

  machines = () => [...this.all];
  recall = (key) => this.memos.get(key);
  remember = async (key, value) => void (value === undefined ? this.memos.delete(key) : this.memos.set(key, value));
  report = () => undefined;
  record = async (message, level) => void (level && this.warnings.push(message));

  /** Puts machines in the store, with the shape that their group has now. */
  plan(...names) {
    const { spec } = this;
    const machines = names.map((name) => {
      const group = name.replace(/-\d+$/, "");
      return { name, group, life: "alive", createdAt: 1, shape: shapeOf(spec, spec.nodeGroups[group]) };
    });
    this.forget(...names);
    this.all.push(...machines);
    return machines;
  }

  forget(...names) {
    this.all = this.all.filter(({ name }) => !names.includes(name));
  }

  add(...names) {
    return allDone(this.plan(...names).map((machine) => this.stacks.makeServer(this, machine)));
  }

  async remove(...names) {
    const machines = this.all.filter(({ name }) => names.includes(name));
    await allDone(machines.map((machine) => this.stacks.removeServer(this, Object.assign(machine, { life: "dead" }))));
    this.forget(...names);
  }

  set(settings) {
    this.file.provider.settings = { ...this.file.provider.settings, ...settings };
    return this.stacks.align(this);
  }

  down() {
    return this.stacks.removeAll(this);
  }
}
