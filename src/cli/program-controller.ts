import { type Command, InvalidArgumentError, Option } from "commander";
import { bare, command } from "./define.ts";
import { lazily } from "./lazily.ts";

const code = {
  controller: () => import("./commands/controller.ts"),
  serve: () => import("./commands/serve.ts"),
};

function address(text: string): string {
  if (text === "" || text === "none") return "";
  const [, host, port = "17070"] = /^([\w.-]+)(?::([1-9]\d{0,4}))?$/.exec(text) ?? [];
  if (!host || Number(port) > 65_535) throw new InvalidArgumentError("Give host or host:port, or none.");
  return `${host}:${port}`;
}

const listenOption = (): Option =>
  new Option(
    "--listen <address>",
    "also serve other machines, at host[:17070]; it holds until `--listen none`",
  ).argParser(address);

export function addController(program: Command): void {
  program.commandsGroup("The controller and its users:");
  const controller = bare(program, "controller", "start, stop and inspect the controller", [
    "keelson controller status",
  ]);
  command(controller, "start", "start it in the background", [
    "keelson controller start",
    "keelson controller start --listen ops.example",
  ])
    .addOption(listenOption())
    .action(lazily(code.controller, "start"));
  command(controller, "stop", "stop it; its clusters carry on", ["keelson controller stop"]).action(
    lazily(code.controller, "stop"),
  );
  command(controller, "status", "say whether it is running, and where", [
    "keelson controller status --format json",
  ]).action(lazily(code.controller, "status"));
  bare(controller, "serve", "run it in the foreground", [
    "keelson controller serve",
    "keelson controller serve --database postgres://keelson@db.example/keelson --listen a.example",
  ])
    .option("--database <url>", "keep the store in PostgreSQL, and stand by if another controller has it")
    .addOption(listenOption())
    .addOption(new Option("--on-demand").hideHelp())
    .action(lazily(code.serve, "serve"));
  command(controller, "move", "move this home's store into an empty PostgreSQL database", [
    "keelson controller move --database postgres://keelson@db.example/keelson",
  ])
    .requiredOption("--database <url>", "where to")
    .action(lazily(code.controller, "move"));
}
