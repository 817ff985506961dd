import type { Command } from "commander";
import { bare, changing, command, timeoutOption, wholeNumber } from "./define.ts";
import { lazily } from "./lazily.ts";
import { addSecrets } from "./secrets.ts";

const code = {
  applications: () => import("../commands/applications/applications.ts"),
  charm: () => import("../commands/applications/charm-init.ts"),
};

const repeated = (item: string, earlier: string[] = []): string[] => [...earlier, item];

export function addApplications(program: Command): void {
  program.commandsGroup("Run applications:");
  changing(
    program,
    "deploy <name> <charm> [application]",
    "run a charm or a Juju bundle, or roll out a changed charm",
    [
      "keelson deploy demo ./motd --to workers --config text=hello",
      "keelson deploy demo ntp.charm clock",
      "keelson deploy demo postgresql --channel 14/stable",
      "keelson deploy demo bundle.yaml --overlay production.yaml",
    ],
  )
    .option("--channel <channel>", "take the charm of that name from this channel of Charmhub")
    .option("--revision <number>", "take this revision from Charmhub, and stay at it", wholeNumber)
    .option("--base <base>", "take Charmhub's build for this base; by default the nearest to the machines'")
    .option("--to <group>", "the node group to run it on; by default the first group of workers")
    .option("--scale <units>", "how many units or pods; by default a unit on each machine, or one pod", wholeNumber)
    .option("--config <key=value>", "set an option; may be repeated", repeated)
    .option("--resource <name=path>", "give one of the charm's resources a file; may be repeated", repeated)
    .option("--storage <name=count,size>", "ask for stores of the charm's storage; may be repeated", repeated)
    .option("--overlay <file>", "lay a file over a bundle; may be repeated", repeated)
    .action(lazily(code.applications, "deploy"));
  changing(program, "attach-resource <name> <application> <resource=path>", "give a charm's resource a new file", [
    "keelson attach-resource demo site content=./site.tar.gz",
  ]).action(lazily(code.applications, "attachResource"));
  changing(program, "integrate <name> <first> <second>", "relate two applications", [
    "keelson integrate demo web database",
    "keelson integrate demo monitor:kube-control control",
  ]).action(lazily(code.applications, "integrate"));
  command(program, "run <name> <unit> <action> [params...]", "run a charm's action, and print its result", [
    "keelson run demo motd/0 show",
    "keelson run demo database/leader backup compress=true",
  ])
    .addOption(timeoutOption())
    .action(lazily(code.applications, "run"));
  changing(
    program,
    "resolve <name> <unit>",
    "try a unit's failed hook again now, or replace its lost claims or stores with empty ones",
    ["keelson resolve demo database/0"],
  )
    .option("--no-retry", "skip the hook instead")
    .action(lazily(code.applications, "resolve"));
  changing(program, "remove-relation <name> <first> <second>", "end a relation", [
    "keelson remove-relation demo web database",
  ]).action(lazily(code.applications, "removeRelation"));
  changing(program, "remove-application <name> <application>", "remove an application, with its relations", [
    "keelson remove-application demo motd --yes",
  ])
    .option("--force", "remove it now, without waiting for its charm to clean up")
    .action(lazily(code.applications, "removeApplication"));
  changing(program, "remove-storage <name> <store>", "erase a store that a charm added, or that outlasted its unit", [
    "keelson remove-storage demo data/3",
  ]).action(lazily(code.applications, "removeStorage"));
  addSecrets(program);
  const charm = bare(program, "charm", "write charms", ["keelson charm init greeter"]);
  command(charm, "init <directory>", "write a starter charm in TypeScript, with a test", [
    "keelson charm init greeter",
  ]).action(lazily(code.charm, "init"));
}
