import fc from "fast-check";
import { expect, test } from "vitest";
import { Draft, Snapshot } from "./state.ts";

test("an index holds what a search would find, through drafts on drafts and commits", () => {
  const name = fc.constantFrom("a", "b", "c", "d");
  const step = fc.record({ name, machine: fc.option(name), next: fc.constantFrom("go on", "merge", "commit") });
  const check = (steps) => {
    const snapshot = new Snapshot();
    let batch = new Draft(snapshot, 0);
    let draft = new Draft(batch, 0);
    for (const { name, machine, next } of steps) {
      if (machine) draft.put("unit", name, { name, machine });
      else draft.delete("unit", name);
      for (const state of [snapshot, batch, draft])
        for (const key of "abcd")
          expect(new Set(state.unitsOn(key))).toEqual(
            new Set(state.all("unit").filter((unit) => unit.machine === key)),
          );
      if (next === "go on") continue;
      batch.apply(draft.writes());
      if (next === "commit") {
        snapshot.apply(batch.writes());
        batch = new Draft(snapshot, 0);
      }
      draft = new Draft(batch, 0);
    }
  };
  fc.assert(fc.property(fc.array(step, { maxLength: 30, size: "max" }), check), { seed: 1 });
});
