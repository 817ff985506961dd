import { expect, test } from "vitest";
import { seeded } from "../../../test/simulation/faults.ts";
import { objectsIn } from "./chart-objects.ts";
import { mostTries, nextStep } from "./next-step.ts";

/** Does to a history what Helm would. `outcome` is `works`, `killed`, or an error. */
function perform(history, step, wanted, outcome, now) {
  const last = history.at(-1);
  if (step.kind === "unlock")
    return Object.assign(last, { status: "failed", description: "Interrupted", wasInterrupted: true });
  const isRollback = step.kind === "rollback";
  const { inputs, order } = isRollback ? history[step.to - 1] : { ...wanted, order: wanted.order.at };
  const revision = { number: history.length + 1, inputs, order, isOwn: !isRollback, changedAt: now };
  const description = isRollback ? `Rollback to ${step.to}` : "";
  if (outcome === "killed") return history.push({ ...revision, status: `pending-${step.kind}`, description });
  if (outcome === "works") {
    for (const each of history) if (each.status === "deployed") each.status = "superseded";
    return history.push({ ...revision, status: "deployed", description });
  }
  if (isRollback) last.status = "superseded";
  history.push({
    ...revision,
    status: "failed",
    description: `${isRollback ? "Rollback" : "Upgrade"} "a" failed: ${outcome}`,
  });
}

test("whatever fails or is killed, each order ends with its chart running or with a reason, in a few revisions", () => {
  for (let seed = 1; seed <= 500; seed++) {
    const random = seeded(seed);
    const pick = (items) => items[Math.floor(random() * items.length)];
    const history = [];
    let now = 0;
    for (let at = 1; at <= 6; at++) {
      const wanted = { inputs: pick(["a", "b", "c"]), order: { at, again: random() < 0.2 }, adopt: false };
      const outcomes = [];
      let step = nextStep(history, wanted, now);
      for (; !["settled", "failed"].includes(step.kind); step = nextStep(history, wanted, now)) {
        expect(["install", "upgrade", "rollback", "unlock", "pause"], `seed ${seed}`).toContain(step.kind);
        expect(outcomes.filter((each) => each !== "killed").length, `seed ${seed}`).toBeLessThan(2 * mostTries + 2);
        const outcome = pick(["works", "works", "killed", "invalid", "connection refused"]);
        if (step.kind !== "pause") perform(history, step, wanted, outcome, now);
        if (step.kind !== "pause" && step.kind !== "unlock") outcomes.push(outcome);
        now += 10_000;
      }
      const last = history.at(-1);
      if (step.kind === "settled") expect(last).toMatchObject({ status: "deployed", inputs: wanted.inputs });
      else if (history.some(({ status }) => status === "deployed"))
        expect(last.description, `seed ${seed}`).toMatch(/^Rollback/);
    }
  }
});

test("a person's helm is left to finish, unless it was abandoned", () => {
  const wanted = { inputs: "a", order: { at: 1 }, adopt: false };
  const own = { number: 1, status: "deployed", description: "", inputs: "a", order: 1, isOwn: true, changedAt: 0 };
  const history = [own, { ...own, number: 2, status: "pending-upgrade", isOwn: false }];
  expect(nextStep(history, wanted, 600_000).kind).toBe("busy");
  expect(nextStep(history, wanted, 3_600_000).kind).toBe("unlock");
});

test("a release's objects are found in lists and JSON too, with the namespace that they get", () => {
  const manifest = `---
# Source: a
kind: CustomResourceDefinition
spec:
  names:
    kind: Deployment
metadata:
  name: a
---
{"kind": "List", "items": [{"kind": "PersistentVolumeClaim", "metadata": {"name": "b"}}]}
--- # A comment.
kind: HorizontalPodAutoscaler
metadata: {name: c}
spec: {scaleTargetRef: {kind: Deployment}}
---
# kind: Service
`;
  expect(objectsIn(manifest, "shop").map(({ metadata }) => metadata)).toEqual([
    { name: "a" },
    { name: "b", namespace: "shop" },
  ]);
});
