import type { Command } from "commander";
import { bare, changing, command, commaSeparated, wholeNumber } from "./define.ts";
import { lazily } from "./lazily.ts";

const code = {
  config: () => import("../commands/operations/config.ts"),
  scale: () => import("../commands/operations/scale.ts"),
  reboot: () => import("../commands/operations/reboot.ts"),
  rotate: () => import("../commands/operations/rotate.ts"),
  setCloud: () => import("../commands/operations/set-cloud.ts"),
  backup: () => import("../commands/operations/backup.ts"),
  backups: () => import("../commands/operations/backups.ts"),
  restoreInPlace: () => import("../commands/operations/restore-in-place.ts"),
  stopAndStart: () => import("../commands/operations/stop-and-start.ts"),
  powerOff: () => import("../commands/operations/power.ts"),
};

export function addOperations(program: Command): void {
  program.commandsGroup("Operate:");
  changing(program, "config <name> <application> [items...]", "show or set an application's options", [
    "keelson config demo workers",
    'keelson config demo workers labels="tier=web zone=a" gpu=true',
    "keelson config demo workers --reset gpu",
  ])
    .option("--reset <keys>", "put options back to their defaults, separated by commas", commaSeparated)
    .action(lazily(code.config, "config"));
  changing(
    program,
    "scale <name> <group>",
    "set how many machines a node group has, or how many units an application",
    ["keelson scale demo workers 4", "keelson scale demo control 3"],
  )
    .argument("<count>", "the new count", wholeNumber)
    .action(lazily(code.scale, "scale"));
  changing(program, "remove-machine <name> <machine>", "drain and destroy one machine", [
    "keelson remove-machine demo workers-1",
    "keelson remove-machine demo control-0 --force --replace",
  ])
    .option("--force", "destroy it now, with no drain")
    .option("--replace", "make a new machine in its place, and keep the count")
    .action(lazily(code.scale, "removeMachine"));
  changing(program, "stop <name>", "pause a whole local cluster, and keep its data", [
    "keelson stop demo",
    "keelson stop demo --power-off",
  ])
    .option("--power-off", "also free its memory; `start` then boots the machines, and every pod restarts")
    .action(lazily(code.stopAndStart, "stop"));
  changing(program, "start <name>", "start a stopped cluster, and wait until it works", ["keelson start demo"]).action(
    lazily(code.stopAndStart, "start"),
  );
  changing(program, "reboot <name> [group-or-machine]", "drain, reboot and uncordon machines in turn", [
    "keelson reboot demo",
    "keelson reboot demo workers",
    "keelson reboot demo workers-1",
  ])
    .option("--cancel", "call off the reboots that have not happened yet")
    .action(lazily(code.reboot, "reboot"));
  changing(program, "rotate <name>", "replace every machine's certificates and tokens now", [
    "keelson rotate demo",
    "keelson rotate demo --authorities",
  ])
    .option("--authorities", "also replace the CAs and the cluster's keys, which ends every user's credential")
    .action(lazily(code.rotate, "rotate"));
  command(program, "set-cloud [name]", "replace a cluster's cloud credentials, or set those for Magnum's API", [
    "keelson set-cloud demo --cloud production",
    "keelson set-cloud --cloud production",
  ])
    .option("--cloud <cloud>", "an entry of clouds.yaml; by default the cluster's, or the OS_ variables")
    .action(lazily(code.setCloud, "setCloud"));
  command(program, "backup <name> [file]", "save a cluster in one encrypted file", [
    "KEELSON_PASSPHRASE=... keelson backup demo demo.backup",
    "KEELSON_PASSPHRASE=... keelson backup demo - | ssh vault 'cat > demo.backup'",
    "keelson backup demo --in-home",
  ])
    .option("-y, --yes", "replace the file if it exists")
    .option("--snapshot <name>", "use a snapshot that `backups` lists, or any MACHINE:PATH, and take no new one")
    .option("--volumes", "also save the contents of local claims and of charms' stores")
    .option("--in-home", "write no file, and keep a snapshot in the controller's home")
    .action(lazily(code.backup, "backup"));
  command(program, "backups <name>", "list a cluster's backups and snapshots, or those in a folder or in S3", [
    "keelson backups demo",
    "keelson backups s3://ops/prod",
  ])
    .option("--json", "the same as --format json")
    .action(lazily(code.backups, "backups"));
  changing(program, "restore <file>", "rebuild a cluster from its backup, or put its state back in place", [
    "KEELSON_PASSPHRASE=... keelson restore demo.backup",
    "KEELSON_PASSPHRASE=... keelson restore s3://ops/prod",
    "KEELSON_PASSPHRASE=... keelson restore demo.backup --onto new-hosts.yaml",
    "KEELSON_PASSPHRASE=... keelson restore demo.backup --in-place",
    "keelson restore demo --in-place --snapshot latest",
  ])
    .option("--onto <file>", "a cluster file whose name and machines take the place of the backup's")
    .option("--in-place", "put etcd's or Swarm's state back on the cluster's own machines")
    .option(
      "--snapshot <name>",
      "with --in-place and a cluster's name for the file: one that `backups` lists, latest, or a member",
    )
    .action((file: string, options: { inPlace?: boolean; snapshot?: string }) =>
      options.inPlace || options.snapshot !== undefined
        ? lazily(code.restoreInPlace, "restoreInPlace")(file, options)
        : lazily(code.backup, "restore")(file, options),
    );

  const local = bare(program, "local", "power local machines off and on", ["keelson local stop demo workers-0"]);
  changing(local, "stop <name> <machine>", "cut a local machine's power", ["keelson local stop demo workers-0"]).action(
    lazily(code.powerOff, "powerOff"),
  );
  changing(local, "start <name> <machine>", "power a local machine on", ["keelson local start demo workers-0"]).action(
    lazily(code.powerOff, "powerOn"),
  );
}
