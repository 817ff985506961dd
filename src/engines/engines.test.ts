/** What every engine must get right on paper. test/slow/engine-contract.test.ts runs each for real. */
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { portsInUse } from "../host/requirements.ts";
import { releases } from "../releases/releases.ts";
import { parseSpec } from "../spec/cluster-file.ts";
import { builtInCharms } from "./charms.ts";
import { checkWithEngine, requireEngine } from "./index.ts";

const groups = fc.dictionary(
  fc.constantFrom("a", "b-c", "workers"),
  fc.record({ role: fc.constant("worker"), count: fc.nat(5) }),
);

describe.each(["kubernetes", "swarm"])("%s", (name) => {
  const forAnySpec = (check) =>
    fc.assert(
      fc.property(groups, fc.constantFrom(1, 3, 5), (workers, count) => {
        const spec = parseSpec(
          { name: "a", engine: name, nodeGroups: { ...workers, boss: { role: "manager", count } } },
          checkWithEngine,
        );
        const engine = requireEngine(spec);
        check(engine, spec, engine.expand(spec, { running: releases.at(-1).upstream, ahead: [], snapshot: "label" }));
      }),
      { seed: 1, numRuns: 25 },
    );

  test("each group is an application, whose charm exists and declares every option that it is given", () => {
    forAnySpec((engine, spec, { applications }) => {
      for (const [group, its] of Object.entries(spec.nodeGroups)) {
        const { charm } = applications.find((each) => each.name === group && each.group === group);
        expect(Object.keys(builtInCharms.get(charm).options)).toEqual(
          expect.arrayContaining(Object.keys(engine.optionsOf(its))),
        );
      }
      for (const { charm, config } of applications)
        expect(Object.keys(builtInCharms.get(charm).options)).toEqual(expect.arrayContaining(Object.keys(config)));
    });
  });

  test("all that it names exists, and no built-in application's name is free for a group", () => {
    forAnySpec((engine, spec, { applications, relations }) => {
      const named = [
        ...relations.flatMap(({ ends }) => ends.map(({ application }) => application)),
        ...engine.milestones(spec).flatMap((milestone) => milestone.applications),
        engine.backup.application(spec),
        engine.imageImport.application,
        engine.clientAccess(spec, "me").application,
      ];
      expect(applications.map((each) => each.name)).toEqual(expect.arrayContaining(named));
      for (const { name: taken } of applications.filter((each) => !spec.nodeGroups[each.name]))
        expect(
          engine.check({ ...spec, nodeGroups: { ...spec.nodeGroups, [taken]: spec.nodeGroups.boss } }),
        ).not.toEqual([]);
    });
  });

  test("certificates come from its own authorities, and no worker can get one for a client", () => {
    forAnySpec((engine, spec, { applications }) => {
      for (const { group, certificates } of applications) {
        for (const { authority, usages } of Object.values(certificates)) {
          expect(engine.authorities).toContain(authority);
          if (group !== "boss") expect(usages).toEqual(["server"]);
        }
      }
      expect(portsInUse(engine.hostRequirements(spec, "control-plane"))).toContain(
        `${engine.clientAccess(spec, "me").port}/tcp`,
      );
    });
  });
});
