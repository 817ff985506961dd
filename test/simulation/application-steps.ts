/** Steps that deploy and change users' applications, and the checks that go with them. They suit either engine. */
import assert from "node:assert/strict";
import { userCharmPaths } from "../../src/agent/user-charms/user-charms.ts";
import { applicationLabel } from "../../src/clients/kubernetes/application-objects.ts";
import { digestOf, revisions } from "./user-charms.ts";
import { cluster } from "./world.ts";

const words = ["first", "second", "third"];
const pairs = [
  ["vault:keys", "teller:keys"],
  ["vault:keys", "shop:keys"],
  ["teller:juju-info", "probe:host"],
];

const namesIn = ({ applications = {} }) => Object.keys(applications).sort();
const pairsIn = (spec) => pairs.filter((ends) => ends.every((end) => namesIn(spec).includes(end.split(":")[0])));
const isRelated = ({ relations = [] }, ends) => relations.some((each) => each.join() === ends.join());

/** Changes the spec as a user changes the file. `change` may return the digests of charms that it brings. */
export async function editApplications(world, change) {
  const spec = { applications: {}, relations: [], ...structuredClone(world.state.cluster.spec) };
  const charms = change(spec) ?? {};
  return world.change("Clusters.Apply", { spec, charms });
}

/** Adds those of the applications that the cluster lacks, with every relation that they can have. */
export function deploy(world, names, to = "workers") {
  return editApplications(world, (spec) => {
    const added = names.filter((name) => !spec.applications[name] && (name !== "shop" || spec.engine === "kubernetes"));
    for (const name of added)
      spec.applications[name] = { charm: `./${name}`, options: {}, ...(["vault", "teller"].includes(name) && { to }) };
    spec.relations = pairsIn(spec);
    return Object.fromEntries(added.map((name) => [name, digestOf(name)]));
  });
}

export function removeApplication(world, application, force = false) {
  const landed = () => !namesIn(world.state.cluster.spec).includes(application);
  return world.change("Applications.Remove", { cluster, application, force }, landed);
}

/** Each takes the world and a way to choose. With nothing to act on, it does nothing. */
const actions = {
  deploy: (world, choose) =>
    deploy(
      world,
      choose([
        ["vault", "teller"],
        ["vault", "shop"],
        ["teller", "probe"],
        ["vault", "teller", "probe", "shop"],
      ]),
      choose(["workers", "workers", "control"]),
    ),
  configure: (world, choose) =>
    editApplications(world, (spec) => {
      for (const name of namesIn(spec)) if (name !== "probe") spec.applications[name].options.word = choose(words);
    }),
  relate: (world, choose) =>
    editApplications(world, (spec) => {
      const flipped = choose(pairsIn(spec));
      spec.relations = pairsIn(spec).filter((ends) => isRelated(spec, ends) !== (ends === flipped));
    }),
  scale: (world, choose) =>
    editApplications(world, (spec) => {
      for (const name of namesIn(spec).filter((each) => each !== "probe")) {
        const entry = spec.applications[name];
        entry.scale = Math.min(choose([0, 1, 2, 3]), spec.nodeGroups[entry.to]?.count ?? 3);
      }
    }),
  refresh: (world, choose) =>
    editApplications(world, (spec) =>
      Object.fromEntries(namesIn(spec).map((name) => [name, digestOf(name, choose(revisions))])),
    ),
  async remove(world, choose) {
    const application = choose(namesIn(world.state.cluster.spec));
    if (application) await removeApplication(world, application, choose([false, false, true]));
  },
  async "lose a claim"(world, choose) {
    const claim = choose(
      world.workloads
        .all("persistentvolumeclaims")
        .map(({ metadata }) => metadata.name)
        .sort(),
    );
    if (!claim) return;
    world.workloads.loseClaim(claim);
    await world.until(({ applications }) =>
      applications.some(({ name, status }) => name === "shop" && status === "blocked"),
    );
    const landed = () => {
      const { lost = [], agreed = [] } = world.state.get("claims", "shop") ?? {};
      return lost.length === agreed.length;
    };
    await world.change("Applications.Resolve", { cluster, unit: world.state.unitsOf("shop")[0].name }, landed);
  },
};

/**
 * For each kind of step, a function that makes one. A step draws its dice from `random` when it is made, and what it
 * does depends on those and the spec alone, so a calm run and a stormy one do the same. Start with "deploy".
 */
export function applicationSteps(random: () => number) {
  const stepOf = (action) => () => {
    const dice = Array.from({ length: 4 }, random);
    return (world) => {
      const left = [...dice];
      return action(world, (items) => items[Math.floor(left.shift() * items.length)]);
    };
  };
  return Object.fromEntries(Object.entries(actions).map(([name, action]) => [name, stepOf(action)]));
}

const unitsOf = (state) => state.all("unit").filter(({ application }) => state.isUserApplication(application));

function assertUnitsSeeTheSpec({ state }) {
  const { spec } = state.cluster;
  const wordOf = (name) => state.get("application", name).config.word;
  for (const { name, application } of unitsOf(state)) {
    const hasVault = isRelated(spec, ["vault:keys", `${application}:keys`]);
    // A vault with no unit keeps whatever it last published.
    if (hasVault && state.unitsOf("vault").length === 0) continue;
    const seen = `active: ${wordOf(application)} ${hasVault ? wordOf("vault") : "none"}`;
    const wanted = { vault: `active: ${state.unitsOf("vault").length - 1} peers`, probe: "unknown: " }[application];
    const { kind, message } = state.get("report", name).status;
    assert.equal(`${kind}: ${message}`, wanted ?? seen, `${name} was called ready before it had seen the last change`);
  }
  if (state.unitsOf("teller").length > 0)
    assert.equal(
      state.get("applicationStatus", "teller")?.message,
      `says ${wordOf("teller")}`,
      "teller's own status is old",
    );
}

function assertStoreIsTidy({ state }) {
  const exists = (name) => state.get("unit", name) ?? state.get("application", name);
  const owners = [
    ...["secret", "bag"].flatMap((kind) => state.all(kind).map(({ owner }) => owner)),
    ...["settings", "charm", "password", "claims", "applicationStatus", "report", "lease"].flatMap((kind) =>
      state.entries(kind).map(([id]) => id),
    ),
  ];
  assert.deepEqual(
    owners.filter((name) => !exists(name)),
    [],
    "something has outlived its owner",
  );
  const secrets = state.all("secret").map(({ owner, label }) => `${owner} ${label}`);
  assert.equal(new Set(secrets).size, secrets.length, "a secret was made twice");
}

function leftovers({ state, machines, workloads }) {
  const onMachines = [...machines.values()].flatMap((machine) => {
    const units = state.unitsOn(machine.name);
    const directories = machine.system
      .list(userCharmPaths.root)
      .filter((directory) => !units.some(({ name }) => name.replace("/", "-") === directory));
    const isStray = machine.runs("vault") && !units.some(({ application }) => application === "vault");
    return [...directories, ...(isStray ? ["the service vault"] : [])].map((what) => `${what} on ${machine.name}`);
  });
  const objects = [...workloads.objects].filter(([, { metadata }]) => {
    const application = metadata.labels?.[applicationLabel];
    return application && !state.get("application", application);
  });
  return [...onMachines, ...objects.map(([key]) => key)];
}

/** For a cluster that has just been called ready. */
export async function assertApplicationsSettled(world) {
  assertUnitsSeeTheSpec(world);
  assertStoreIsTidy(world);
  // An agent cleans up after a unit that has gone in its own time.
  await world.clock.runUntil(() => leftovers(world).length === 0, 120_000);
  assert.deepEqual(leftovers(world), [], "an application has left something behind");
}

/** What a user could tell two runs' applications apart by. Leaders and secrets' ids depend on timing. */
export function applicationOutcome({ state, workloads }) {
  return {
    units: unitsOf(state)
      .map(({ name, machine }) => `${name} on ${machine}: ${state.get("report", name).status.message}`)
      .sort(),
    secrets: state
      .all("secret")
      .map(({ owner, label, revision, contents }) => `${owner} ${label} ${JSON.stringify(contents[revision])}`)
      .sort(),
    settings: Object.fromEntries(state.entries("settings")),
    objects: [...workloads.objects.keys()].sort(),
  };
}
