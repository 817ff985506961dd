/**
 * What each example expands to is on record in expected/, so that a change to it shows in review. After a change that
 * is meant, write the records again with `npx vitest run --project unit test/examples --update`.
 */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parse, stringify } from "yaml";
import { SwarmWorld } from "../simulation/swarm/world.ts";
import { World } from "../simulation/world.ts";

const cloud = {
  authUrl: "https://keystone.example/v3",
  identity: { credential: { id: "id", secret: "secret" } },
  interface: "public",
  verify: true,
};

/** The applications' example needs its charms packed, so the real clusters' tests run that one. */
const examples = [
  { name: "kubernetes", Simulation: World },
  { name: "ssh", Simulation: World },
  { name: "openstack", Simulation: World, login: { cloud } },
  { name: "swarm", Simulation: SwarmWorld },
];

test.each(examples)("the $name example plans and expands as recorded", async ({ name, Simulation, login }) => {
  const world = new Simulation();
  onTestFinished(() => world.close());
  const text = readFileSync(join(import.meta.dirname, `../../examples/${name}.yaml`), "utf8");
  const file = parse(text, { schema: "failsafe" });

  const plan = await world.change("Clusters.Apply", { spec: { ...file, name: "sim" }, ...login });

  const { state } = world;
  const record = {
    spec: state.cluster.spec,
    plan,
    artifacts: state.entries("artifact").map(([id]) => id),
    applications: state.all("application"),
    relations: state.all("relation"),
    units: state.all("unit"),
  };
  const recorded = stringify(record, { sortMapEntries: true, aliasDuplicateObjects: false });
  await expect(recorded).toMatchFileSnapshot(`expected/${name}.yaml`);
});
