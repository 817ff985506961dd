/** Every command. Each loads its code only when it runs, so that no command pays for the others. */

import { Command } from "commander";
import { version } from "../../system/version.ts";
import { addApplications } from "./applications.ts";
import { addBuilding } from "./building.ts";
import { addClients } from "./clients.ts";
import { addController } from "./controller.ts";
import { addInspection } from "./inspection.ts";
import { addOperations } from "./operations.ts";

/** Defining commands takes time, so it stops at the group that has the `wanted` one. */
export function createProgram(wanted?: string): Command {
  const program = new Command("keelson")
    .description("One file becomes a running Kubernetes or Docker Swarm cluster, and agents keep it that way.")
    .version(version)
    .exitOverride()
    // The failure is printed by the caller, in the format that was asked for.
    .configureOutput({ outputError: () => undefined })
    .addHelpText(
      "after",
      "\nExamples:\n  $ keelson init\n  $ keelson up cluster.yaml\n  $ keelson kubeconfig demo > demo.kubeconfig",
    );
  for (const add of [addBuilding, addInspection, addClients, addApplications, addOperations, addController]) {
    add(program);
    if (program.commands.some((each) => each.name() === wanted)) break;
  }
  return program.helpCommand("help [command]", "show a command's flags and examples");
}
