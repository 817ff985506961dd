/** The simulation can fail: with each of these defences taken out, a seed finds the fault by itself. */
import { afterEach, expect, test, vi } from "vitest";
import { Ledger } from "../../src/charms/kubernetes/control-plane/ledger.ts";
import { terminated, waiting } from "../../src/sdk/index.ts";
import { withoutEtcdMend } from "./etcd-mends.ts";
import { withoutHomeMend } from "./home/mends.ts";
import { namesOfSteps, simulate } from "./scenario.ts";
import { volumeBugs } from "./volume-bugs.ts";

afterEach(() => vi.restoreAllMocks());

/** What the first seed that fails says. To be quick, it tries only seeds in which such a step comes early. */
async function hunt({ step, plant, within = 3 }) {
  const plantAfresh = (world) => {
    vi.restoreAllMocks();
    plant(world);
  };
  const seeds = Array.from({ length: 3000 }, (_, index) => index + 1);
  for (const seed of seeds.filter((each) => step.test(namesOfSteps(each).slice(0, within).join())).slice(0, 30)) {
    const failure = await simulate(seed, plantAfresh).then(
      () => undefined,
      (error) => error.message,
    );
    if (failure) return failure;
  }
}

/** Replaces parts of one charm, in one world. */
const withCharm = (name, parts) => (world) => {
  const charm = world.charms.get(name);
  world.charms = new Map([...world.charms, [name, { ...charm, ...parts(charm) }]]);
};

const withSurvey = (name, alter) =>
  withCharm(name, ({ survey }) => ({ survey: async (context) => alter(await survey(context)) }));

/** A step in the user's home comes after all of a seed's others, of which there are at least four. */
const homeBugs = [
  {
    name: "a controller that makes a new store in place of a lost one",
    step: /lose the store/,
    plant: withoutHomeMend.memoryOfStore,
    failure: /was left running by a store that has forgotten it/,
  },
  {
    name: "a backup that replaces another unasked",
    step: /back up over a file/,
    plant: withoutHomeMend.consent,
    failure: /a backup was replaced without consent/,
  },
  {
    name: "a backup that takes any file for an older backup",
    step: /back up over a file/,
    plant: withoutHomeMend.lookingAtFile,
    failure: /a file that was no backup was replaced/,
  },
  {
    name: "a backup that is written straight over the old one",
    step: /back up over a file/,
    plant: withoutHomeMend.temporaryFile,
    failure: /neither its old content nor a whole backup/,
  },
].map((bug) => ({ ...bug, within: 5 }));

const bugs = [
  {
    name: "a member that systemd starts again as a founder",
    step: /lose a member's data/,
    plant: withoutEtcdMend.seal,
    failure: /founded a second etcd|came back as the same/,
  },
  {
    name: "a member that founds when its bootstrap file is lost too",
    step: /lose a member's data/,
    plant: withoutEtcdMend.unitDefault,
    failure: /founded a second etcd/,
  },
  {
    name: "a member that does not notice that its data has gone",
    step: /lose a member's data/,
    plant: withoutEtcdMend.lookingForData,
    failure: /never got there/,
  },
  {
    name: "a member that does not notice that its data is damaged",
    step: /lose a member's data/,
    plant: withoutEtcdMend.trial,
    failure: /never got there/,
  },
  {
    name: "a forced removal that takes every member for healthy",
    step: /force out a member/,
    plant: withSurvey("etcd", ({ quorum }) => ({ quorum: quorum?.map(({ node }) => ({ node, healthy: true })) })),
    failure: /lost the quorum/,
  },
  {
    name: "an autoRepair that takes a silent agent for a dead node",
    step: /on local.*stop a working node's agent/,
    plant: withSurvey("kubernetes-control-plane", (survey) => ({ ...survey, nodes: {} })),
    failure: /was destroyed and never named/,
  },
  ...homeBugs,
  { ...volumeBugs.unlistedClaims, name: "an autoRepair that is not told of claims", step: /on local.*kill a node/ },
  { ...volumeBugs.unlistedClaims, step: /replace by force/ },
  { ...volumeBugs.protectedVolume, step: /replace by force/ },
  { ...volumeBugs.remadeDirectory, step: /lose a volume's directory/ },
  {
    name: "a plan that is not told of pods",
    step: /upgrade/,
    plant: withSurvey("kubernetes-control-plane", (survey) => ({ ...survey, holdings: [] })),
    failure: /was evicted and never named/,
  },
  {
    name: "a provider that makes a machine again where it should adopt it",
    step: /up 1 and 3.*marks/,
    plant(world) {
      const { start } = world.provider;
      world.provider.start = (cluster, machine, agent) => {
        const { name } = machine;
        if (world.machines.has(name)) world.machines.set(`${name}-twin`, world.machines.get(name));
        return start(cluster, machine, agent);
      };
    },
    failure: /with faults.*-twin/s,
  },
  {
    name: "a control plane that gives out a token before its peers have the hash",
    step: /up 3 .*rotate/,
    plant: () => vi.spyOn(Ledger.prototype, "hasSpread").mockReturnValue(true),
    failure: /was given a token that control-\d refuses/,
  },
  {
    name: "an etcd member that is stopped without having been removed",
    step: /up 3 .*,control/,
    plant: withCharm("etcd", () => ({
      remove: async ({ endpoints }) =>
        endpoints.db.inUse ? waiting("the API server", { on: endpoints.db }) : terminated(),
    })),
    failure: /destroyed while it was an etcd member/,
  },
];

test.each(bugs.map((bug) => [bug.name, bug]))(
  "it finds %s",
  async (_, bug) => expect(await hunt(bug)).toMatch(bug.failure),
  600_000,
);
