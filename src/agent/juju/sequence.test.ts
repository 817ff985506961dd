import fc from "fast-check";
import { expect, test } from "vitest";
import { member, relationView } from "../../testing/harness.ts";
import { after, membersOf, nameOf, nextHook, unseen } from "./sequence.ts";

const unitOf = ({ charm = "one", settings = {}, ...more } = {}) => ({
  name: "app/0",
  application: "app",
  life: "alive",
  config: {},
  relations: {},
  guest: { archive: { sha256: charm }, settings },
  ...more,
});

/** Runs hooks until none is owed, or `limit` have run. */
function play(seen, unit, limit = 200) {
  const hooks = [];
  for (let hook = nextHook(seen, unit); hook && hooks.length < limit; hook = nextHook(seen, unit)) {
    hooks.push(hook);
    seen = after(seen, hook, unit);
  }
  return { seen, hooks, names: hooks.map((hook) => [nameOf(hook), hook.unit].join(" ").trim()) };
}

test("a unit's whole life, in Juju's order", () => {
  const members = { "db/2": member(), "db/10": member() };
  const relations = { 3: relationView("db", { application: "db", members, applicationData: { a: "1" } }) };
  const first = play(unseen, unitOf({ relations, term: 1 }));
  expect(first.names).toEqual([
    "install",
    "db-relation-created",
    "leader-elected",
    "config-changed",
    "start",
    "db-relation-changed",
    "db-relation-joined db/10",
    "db-relation-changed db/10",
    "db-relation-joined db/2",
    "db-relation-changed db/2",
  ]);
  const second = play(first.seen, unitOf({ relations, term: 1, charm: "two" }));
  expect(second.names).toEqual(["upgrade-charm", "config-changed"]);
  expect(play(second.seen, unitOf({ relations, charm: "two", life: "dying" })).names).toEqual([
    "db-relation-departed db/10",
    "db-relation-departed db/2",
    "db-relation-broken",
    "stop",
    "remove",
  ]);
});

test("only a follower hears of leader settings, and only a secret's reader of a new revision", () => {
  const { seen } = play(unseen, unitOf({ term: 1 }));
  expect(play(seen, unitOf({ term: 1, settings: { a: "1" } })).names).toEqual([]);
  expect(play(seen, unitOf({ settings: { a: "1" } })).names).toEqual(["leader-settings-changed"]);
  const unit = unitOf({ term: 1, secrets: { read: { revision: 2 }, unread: { revision: 2 } } });
  const { hooks } = play({ ...seen, secrets: { read: { revision: 1, told: 1 } } }, unit);
  expect(hooks).toEqual([{ event: "secret-changed", secret: "read" }]);
});

test("however views change under it, a unit catches up, and every hook comes in its place", () => {
  const data = fc.dictionary(fc.constantFrom("a", "b"), fc.constantFrom("1", "2"), { noNullPrototype: true });
  const members = fc.dictionary(fc.constantFrom("x/0", "x/1", "x/2"), data.map(member));
  const step = fc.record({ members, applicationData: data, config: data, related: fc.boolean(), limit: fc.nat(8) });
  const property = fc.property(fc.array(step, { minLength: 1 }), (steps) => {
    let seen = unseen;
    let id = 0;
    let unit;
    const all = [];
    const go = (limit) => {
      const played = play(seen, unit, limit);
      all.push(...played.hooks);
      seen = played.seen;
    };
    for (const { config, related, limit, ...view } of steps) {
      if (!related) id++;
      unit = unitOf({ config, relations: related ? { [id]: relationView("db", view) } : {} });
      go(limit);
    }
    go();
    expect(nextHook(seen, unit)).toBeUndefined();
    expect(Object.keys(seen.relations)).toEqual(Object.keys(unit.relations));
    expect(seen.relations[id]?.members ?? {}).toEqual(Object.fromEntries(membersOf(unit.relations[id])));
    unit = { ...unit, life: "dying" };
    go();
    expect(
      all
        .filter(({ event }) => /^(install|start|stop|remove)$/.test(event))
        .map(nameOf)
        .join(),
    ).toBe("install,start,stop,remove");
    for (const each of Object.keys(Array(id + 1).fill(0)))
      for (const name of ["x/0", "x/1", "x/2"]) {
        const own = all.filter(
          (hook) => hook.relation?.id === each && (hook.unit === name || /created|broken/.test(hook.event)),
        );
        expect(own.map(({ event }) => `${event} `).join("")).toMatch(
          /^(created (joined (changed )+departed )*broken )?$/,
        );
      }
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});
