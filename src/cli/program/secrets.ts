import type { Command } from "commander";
import { bare, command, commaSeparated, wholeNumber } from "./define.ts";
import { lazily } from "./lazily.ts";

const code = () => import("../commands/applications/secrets.ts");

function writing(...definition: Parameters<typeof command>): Command {
  return command(...definition)
    .argument("[values...]", "key=text, key#env=VARIABLE, key#file=PATH or key#base64=DATA")
    .option("--file <path>", "read keys and values from a YAML or JSON file; - is standard input")
    .option("--description <text>", "what it is for")
    .option("--auto-prune", "remove each old revision once no unit stays on it");
}

export function addSecrets(program: Command): void {
  const adding = ["keelson secrets add demo db-login username=shop password#env=DB_PASSWORD --grant site"];
  const secrets = bare(program, "secrets", "keep secrets for charms to read", adding);
  writing(secrets, "add <name> <secret>", "make a secret, and print its URI", adding)
    .option("--grant <applications>", "let these applications read it", commaSeparated)
    .action(lazily(code, "add"));
  writing(secrets, "update <name> <secret>", "replace a secret's content, as a new revision", [
    "keelson secrets update demo db-login --file login.yaml",
  ])
    .option("--no-auto-prune", "keep old revisions")
    .option("--rename <secret>", "give it another name")
    .action(lazily(code, "update"));
  command(secrets, "grant <name> <secret> <applications...>", "let applications read a secret", [
    "keelson secrets grant demo db-login site",
  ]).action(lazily(code, "grant"));
  command(secrets, "revoke <name> <secret> <applications...>", "end applications' access to a secret", [
    "keelson secrets revoke demo db-login site",
  ]).action(lazily(code, "revoke"));
  command(secrets, "list <name>", "list users' and charms' secrets, without their content", [
    "keelson secrets list demo",
  ]).action(lazily(code, "list"));
  command(secrets, "show <name> <secret>", "show a secret's revisions and grants", [
    "keelson secrets show demo db-login --reveal",
  ])
    .option("--reveal", "show its content too")
    .option("--revision <number>", "reveal this revision, and not the latest", wholeNumber)
    .action(lazily(code, "show"));
  command(secrets, "remove <name> <secret>", "erase a secret", ["keelson secrets remove demo db-login --yes"])
    .option("--revision <number>", "erase only this revision", wholeNumber)
    .option("-y, --yes", "do not ask first")
    .action(lazily(code, "remove"));
}
