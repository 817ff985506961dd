import { Argument, type Command, InvalidArgumentError, Option } from "commander";
import { completionScripts } from "./completion.ts";
import { bare, command, wholeNumber } from "./define.ts";
import { addKeystone } from "./keystone.ts";
import { lazily } from "./lazily.ts";
import { addSingleSignOn } from "./sso.ts";

const code = {
  users: () => import("../commands/controller/users.ts"),
  audit: () => import("../commands/inspection/audit.ts"),
  login: () => import("../commands/controller/login.ts"),
  controller: () => import("../commands/controller/lifecycle.ts"),
  abandon: () => import("../commands/controller/abandon.ts"),
  backup: () => import("../commands/controller/backup.ts"),
  serve: () => import("../commands/controller/serve.ts"),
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

function addUsers(program: Command): void {
  const user = bare(program, "user", "let others use the controller", ["keelson user add ann"]);
  const own = ["--password-stdin", "read it from the terminal or standard input, and do not make one up"] as const;
  command(user, "add <user>", "add a user, and print how they log in", ["keelson user add ann"])
    .option("--superuser", "give them every cluster, and with that root on the controller's machine")
    .option(...own)
    .action(lazily(code.users, "add"));
  command(user, "list", "list the users, with their access", ["keelson user list"]).action(lazily(code.users, "list"));
  command(user, "grant <user> <name>", "set a user's access to a cluster", ["keelson user grant ann demo write"])
    .addArgument(new Argument("<level>").choices(["read", "write", "admin"]))
    .action(lazily(code.users, "grant"));
  command(user, "revoke <user> <name>", "end a user's access to a cluster", ["keelson user revoke ann demo"]).action(
    lazily(code.users, "revoke"),
  );
  command(user, "remove <user>", "remove a user", ["keelson user remove ann --yes"])
    .option("-y, --yes", "do not ask")
    .action(lazily(code.users, "remove"));
  command(user, "password [user]", "set a new password, by default your own", [
    "keelson user password",
    "keelson user password ann",
  ])
    .option(...own)
    .action(lazily(code.users, "password"));
  command(
    program,
    "login <address>",
    "use a controller on another machine; the password is asked for, or read from standard input",
    [
      "keelson login ops.example --user ann --fingerprint 3f1c...",
      "keelson login ops.example --sso --fingerprint 3f1c...",
    ],
  )
    .option("--user <user>", "your name there")
    .addOption(new Option("--sso", "sign in at the controller's identity provider instead").conflicts("user"))
    .requiredOption("--fingerprint <sha256>", "of its certificate authority, as `user add` or `sso set` printed it")
    .action(lazily(code.login, "login"));
  command(program, "logout", "end that login", ["keelson logout"]).action(lazily(code.login, "logout"));
}

function addBackups(controller: Command): void {
  command(controller, "backup <file>", "save its users and its record of every cluster in one encrypted file", [
    "KEELSON_PASSPHRASE=... keelson controller backup controller.backup",
  ])
    .option("-y, --yes", "replace the file if it exists")
    .action(lazily(code.backup, "backup"));
  command(controller, "backups", "list its scheduled backups, or set their schedule", [
    "keelson controller backups --set backups.yaml",
    "keelson controller backups",
  ])
    .option("--set <file>", "take the schedule from this file's `backups`, which is as in a cluster file")
    .addOption(new Option("--off", "end the schedule, and keep the backups").conflicts("set"))
    .option("--json", "the same as --format json")
    .action(lazily(code.backup, "backups"));
  command(controller, "restore <file>", "put a backup of a controller into this home, and start it", [
    "KEELSON_PASSPHRASE=... keelson controller restore s3://ops/prod",
  ])
    .option("-y, --yes", "do not ask")
    .action(lazily(code.backup, "restore"));
}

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
    .addOption(new Option("--when-told").hideHelp())
    .action(lazily(code.serve, "serve"));
  command(controller, "move", "move this home's store into an empty PostgreSQL database", [
    "keelson controller move --database postgres://keelson@db.example/keelson",
  ])
    .requiredOption("--database <url>", "where to")
    .action(lazily(code.controller, "move"));
  command(controller, "abandon", "take down the local machines of a store that is lost, and start afresh", [
    "keelson controller abandon",
  ])
    .option("-y, --yes", "do not ask")
    .action(lazily(code.abandon, "abandon"));
  addBackups(controller);
  addUsers(program);
  addSingleSignOn(program);
  addKeystone(program);
  command(program, "audit", "print who logged in and who changed what, oldest first", [
    "keelson audit",
    "keelson audit --after 1200 --format json >> audit.jsonl",
  ])
    .option("--after <id>", "start after this entry", wholeNumber, 0)
    .action(lazily(code.audit, "audit"));
  bare(program, "completion", "print a shell's completion script", [
    'eval "$(keelson completion bash)"',
    'eval "$(keelson completion zsh)"',
  ])
    .addArgument(new Argument("<shell>").choices(Object.keys(completionScripts)))
    .action((shell: keyof typeof completionScripts) => void process.stdout.write(completionScripts[shell]));
}
