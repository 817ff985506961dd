import { afterEach, beforeEach, expect, test } from "vitest";
import { sandboxOf } from "../../../../test/support/policy/scenes.ts";
import { KubernetesError } from "../../../clients/kubernetes/errors.ts";
import { Notifier } from "../../../system/concurrency.ts";
import { FakeClock } from "../../../testing/fake-clock.ts";
import { Enforcer } from "./enforcer.ts";

/** An API server whose watches can fall behind or break. */
class FakeApi {
  objects = { networkpolicies: [], pods: [], namespaces: [], nodes: [] };
  listed = [];
  refusal;
  /** The collections whose watches deliver nothing. */
  stalled = new Set();
  private watches = new Set();

  add(plural, object) {
    this.objects[plural].push(object);
    for (const watch of this.watches) {
      if (watch.plural !== plural || this.stalled.has(plural)) continue;
      watch.events.push({ type: "ADDED", object });
      watch.notifier.notify();
    }
  }

  refuse(error) {
    this.refusal = error;
    for (const { notifier } of this.watches) notifier.notify();
  }

  async list(path, onObject) {
    if (this.refusal) throw this.refusal;
    const [, namespace, plural] = /(?:\/namespaces\/(\w+))?\/(\w+)$/.exec(path);
    this.listed.push(namespace ? `${plural} in ${namespace}` : plural);
    for (const object of this.objects[plural]) {
      if (!namespace || object.metadata.namespace === namespace) onObject(object);
    }
    return "1";
  }

  async watch(path, _version, signal) {
    const watch = { plural: path.split("/").at(-1), events: [], notifier: new Notifier() };
    this.watches.add(watch);
    return this.deliver(watch, signal);
  }

  private async *deliver({ events, notifier }, signal) {
    for (;;) {
      await notifier.wait(signal);
      signal.throwIfAborted();
      if (this.refusal) throw this.refusal;
      yield* events.splice(0);
    }
  }
}

const podAt = (name, podIP) => ({
  metadata: { namespace: "shop", name, uid: name, resourceVersion: "2" },
  spec: { nodeName: "here" },
  status: { podIP },
});
const [elder, newcomer] = [podAt("elder", "10.244.0.2"), podAt("newcomer", "10.244.0.3")];
const denyAll = {
  metadata: { namespace: "shop", name: "deny", resourceVersion: "3" },
  spec: { podSelector: {}, policyTypes: ["Ingress"] },
};
const away = new Error("connect ECONNREFUSED");

let api, clock, enforcer, stop, sandboxes, loads, kernel, journal;

/** For each load that changed anything, this has how each pod stood. */
function history() {
  const standing = ({ isAdmitted, ingress }) => (isAdmitted ? (ingress ? "isolated" : "open") : "shut");
  const all = loads.map(({ pods }) => pods.map((pod) => `${pod.sandbox.pod.name} ${standing(pod)}`).join(", "));
  return all.filter((each, index) => each !== all[index - 1]);
}

async function start() {
  const firewall = {
    async load(ruleset) {
      if (kernel.refusal) throw kernel.refusal;
      loads.push(ruleset);
    },
    async repair() {
      const { isFlushed } = kernel;
      kernel.isFlushed = false;
      return isFlushed;
    },
  };
  const occupants = () => ({ sandboxes, probe: undefined });
  enforcer = new Enforcer({ nodeName: "here", api, clock, firewall, occupants, log: (line) => journal.push(line) });
  void enforcer.run(stop.signal);
  await clock.advance(100);
}

function arrive(pod) {
  api.add("pods", pod);
  sandboxes = [...sandboxes, sandboxOf(pod)];
  enforcer.notice();
}

beforeEach(() => {
  api = new FakeApi();
  clock = new FakeClock();
  stop = new AbortController();
  api.add("pods", elder);
  sandboxes = [sandboxOf(elder)];
  loads = [];
  journal = [];
  kernel = { isFlushed: false };
});

afterEach(() => stop.abort());

test("with no policy it reads no pod, and a new pod is open after one question", async () => {
  await start();
  arrive(newcomer);
  await clock.advance(1);
  expect(history()).toEqual(["elder open", "elder open, newcomer open"]);
  expect(api.listed).toEqual(["networkpolicies", "networkpolicies in shop"]);
  expect(enforcer.trouble).toBeUndefined();
});

test("pods that were there before it are left alone until it has read everything, and are never shut", async () => {
  api.add("networkpolicies", denyAll);
  api.refuse(new KubernetesError(403, "Forbidden"));
  await start();
  await clock.advance(60_000);
  expect([history(), enforcer.trouble]).toEqual([[], { with: "api", cause: "Forbidden" }]);
  api.refuse(undefined);
  await clock.advance(5000);
  expect([history(), enforcer.trouble]).toEqual([["elder isolated"], undefined]);
});

test("the first policy shuts no pod on its way in", async () => {
  await start();
  api.add("networkpolicies", denyAll);
  await clock.advance(100);
  expect(history()).toEqual(["elder open", "elder isolated"]);
});

test("a new pod is never open under a policy that the watch has yet to deliver", async () => {
  await start();
  api.stalled.add("networkpolicies");
  api.add("networkpolicies", denyAll);
  arrive(newcomer);
  await clock.advance(2000);
  expect(history().join()).not.toContain("newcomer open");
  expect(history().at(-1)).toBe("elder isolated, newcomer isolated");
});

test("without the API server the rules stay, a new pod is shut, and that soon counts as trouble", async () => {
  api.add("networkpolicies", denyAll);
  await start();
  api.refuse(away);
  arrive(newcomer);
  await clock.advance(10_000);
  expect([history(), enforcer.trouble]).toEqual([["elder isolated", "elder isolated, newcomer shut"], undefined]);
  await clock.advance(10_000);
  expect(enforcer.trouble).toEqual({ with: "api", cause: away.message });
  expect(journal.filter((line) => line.includes("shop/newcomer has no network"))).toHaveLength(1);

  api.refuse(undefined);
  await clock.advance(10_000);
  expect([history().at(-1), enforcer.trouble]).toEqual(["elder isolated, newcomer isolated", undefined]);
});

test("a change to a part of a pod that no policy can see costs no work", async () => {
  api.add("networkpolicies", denyAll);
  await start();
  const { length } = loads;
  api.add("pods", { ...elder, status: { ...elder.status, conditions: [{ type: "Ready" }] } });
  await clock.advance(1000);
  expect(loads).toHaveLength(length);
});

test("a flush is mended within two seconds, even while the API server is away", async () => {
  api.refuse(away);
  await start();
  kernel.isFlushed = true;
  await clock.advance(2000);
  expect(journal).toEqual(["put back the rules, which had been removed"]);
});

test("rules that the kernel refuses are trouble, which is logged once and tried again", async () => {
  kernel.refusal = new Error("Operation not supported");
  await start();
  await clock.advance(10_000);
  expect(enforcer.trouble).toEqual({ with: "kernel", cause: "Operation not supported" });
  expect(journal).toEqual(["cannot load the rules: Operation not supported"]);
  kernel.refusal = undefined;
  await clock.advance(2000);
  expect([history(), enforcer.trouble]).toEqual([["elder open"], undefined]);
});
