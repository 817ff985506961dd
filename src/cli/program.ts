/** Every command. Each loads its code only when it runs, so that no command pays for the others. */

import { Command, Option } from "commander";
import { version } from "../system/version.ts";
import { architectureList, bare, changing, command, commaSeparated, following, wholeNumber } from "./define.ts";
import { lazily } from "./lazily.ts";
import { addApplications } from "./program-applications.ts";
import { addController } from "./program-controller.ts";

const code = {
  files: () => import("./commands/files.ts"),
  checks: () => import("./commands/machine-checks.ts"),
  apply: () => import("./commands/apply.ts"),
  change: () => import("./commands/change.ts"),
  look: () => import("./commands/look.ts"),
  access: () => import("./commands/access.ts"),
  cloud: () => import("./commands/cloud.ts"),
  exec: () => import("./commands/exec.ts"),
  transfer: () => import("./commands/transfer.ts"),
  backup: () => import("./commands/backup.ts"),
  report: () => import("./commands/report.ts"),
  clients: () => import("./commands/clients.ts"),
  images: () => import("./commands/export-images.ts"),
};

function addBuilding(program: Command): void {
  program.commandsGroup("Build:");
  command(program, "init", "write a starter cluster file", [
    "keelson init",
    "keelson init staging.yaml --name staging --engine swarm",
    "keelson init --hosts ubuntu@a,ubuntu@b,ubuntu@c",
  ])
    .argument("[file]", "where to write it, or - to print it", "cluster.yaml")
    .option("--name <name>", "the cluster's name", "demo")
    .addOption(new Option("--engine <engine>", "what it runs").choices(["kubernetes", "swarm"]).default("kubernetes"))
    .option("--hosts <hosts>", "SSH hosts, separated by commas; the first is the control plane", commaSeparated)
    .action(lazily(code.files, "init"));
  command(program, "validate <file>", "check a cluster file", [
    "keelson validate cluster.yaml",
    "keelson validate cluster.yaml --format json",
  ]).action(lazily(code.files, "validate"));
  bare(program, "schema", "print the cluster file's JSON Schema, for editors", [
    "keelson schema > cluster.schema.json",
  ]).action(lazily(code.files, "schema"));
  command(program, "doctor [file]", "check this machine, or a file's hosts", [
    "keelson doctor",
    "keelson doctor cluster.yaml",
  ]).action(lazily(code.checks, "doctor"));
  command(program, "fetch <file>", "fill the cache, so that `up` needs no network", [
    "keelson fetch cluster.yaml",
    "keelson fetch cluster.yaml --arch amd64,arm64",
  ])
    .option("--arch <architectures>", "the hosts' architectures, if not this machine's", architectureList)
    .action(lazily(code.checks, "fetch"));
  command(program, "plan <file>", "show what `up` would change", [
    "keelson plan cluster.yaml",
    "keelson plan cluster.yaml --check",
  ])
    .option("--check", "exit with 4 if there are changes")
    .action(lazily(code.apply, "plan"));
  changing(program, "up <file>", "make the cluster match its file", [
    "keelson up cluster.yaml",
    "keelson up cluster.yaml --yes --timeout 5m",
  ]).action(lazily(code.apply, "up"));
  changing(program, "down <name>", "destroy a cluster", ["keelson down demo", "keelson down demo --yes"])
    .option("--force", "leave SSH hosts, or an existing cluster, as they are if they cannot be reached")
    .action(lazily(code.change, "down"));
}

function addLooking(program: Command): void {
  program.commandsGroup("Look:");
  command(program, "list", "list the clusters", ["keelson list"]).action(lazily(code.look, "list"));
  command(program, "status <name>", "show how a cluster stands", [
    "keelson status demo --watch",
    "keelson status demo --format json",
  ])
    .option("-w, --watch", "keep showing it as it changes")
    .option("--all", "list healthy machines and units too")
    .action(lazily(code.look, "status"));
  command(program, "why <name>", "show what a cluster is waiting for, from the root cause", [
    "keelson why demo",
  ]).action(lazily(code.look, "why"));
  following(program, "events <name>", "show what has happened to a cluster", ["keelson events demo --follow"])
    .option("--users", "show only what users did")
    .action(lazily(code.look, "events"));
  following(program, "logs <name> [unit]", "show the journals of a cluster, or of a unit, application or machine", [
    "keelson logs demo workers/0",
    "keelson logs demo control-0 --follow",
  ]).action(lazily(code.look, "logs"));
  command(program, "report <name> [file]", "write status, events and logs to one archive, with no secrets", [
    "keelson report demo",
  ])
    .option("-y, --yes", "replace the file if it exists")
    .action(lazily(code.report, "report"));
  command(program, "dashboard", "open the dashboard, through a link that works once", ["keelson dashboard"])
    .option("--no-open", "only print the link")
    .action(lazily(code.clients, "dashboard"));
  command(program, "export <name>", "print a cluster's stored spec", ["keelson export demo > cluster.yaml"]).action(
    lazily(code.look, "exportSpec"),
  );
}

function addUsing(program: Command): void {
  program.commandsGroup("Use:");
  command(program, "kubeconfig <name>", "print a kubeconfig with your own identity", [
    "keelson kubeconfig demo > demo.kubeconfig",
  ]).action(lazily(code.access, "kubeconfig"));
  command(program, "docker-env <name>", "print the variables with which `docker` reaches a swarm", [
    'eval "$(keelson docker-env demo)"',
  ])
    .option("--cert-dir <directory>", "where to write the client's key and certificates")
    .option("-y, --yes", "replace what that directory holds for another server")
    .action(lazily(code.access, "dockerEnv"));
  command(program, "magnum-env", "print the variables with which `openstack coe` reaches this controller", [
    'eval "$(keelson magnum-env)"',
  ]).action(lazily(code.cloud, "magnumEnv"));
  command(program, "juju-env <name>", "write the files with which Juju's clients find a cluster", [
    'eval "$(keelson juju-env demo)"',
  ])
    .option("--dir <directory>", "where to write them")
    .action(lazily(code.clients, "jujuEnv"));
  bare(program, "exec <name> <machine> <command...>", "run a command on a machine, as root", [
    "keelson exec demo workers-0 -- systemctl status kubelet",
    "keelson exec demo control-0 -- kubectl get nodes",
  ]).action(lazily(code.exec, "exec"));
  const images = bare(program, "images", "put container images on the nodes, or write out Keelson's own", [
    "keelson images load demo app.tar",
  ]);
  changing(images, "load <name> <tar>", "put the images in an archive on every node, present and future", [
    "keelson images load demo app.tar",
    "docker save app:1 | keelson images load demo -",
  ]).action(lazily(code.transfer, "loadImages"));
  command(
    images,
    "export <name> <directory>",
    "write out Keelson's own images, for a registry or an existing cluster",
    ["keelson images export demo images"],
  )
    .option("-y, --yes", "replace the file if it exists")
    .action(lazily(code.images, "exportImages"));
}

function addOperating(program: Command): void {
  program.commandsGroup("Operate:");
  changing(program, "config <name> <application> [items...]", "show or set an application's options", [
    "keelson config demo workers",
    'keelson config demo workers labels="tier=web zone=a" gpu=true',
    "keelson config demo workers --reset gpu",
  ])
    .option("--reset <keys>", "put options back to their defaults, separated by commas", commaSeparated)
    .action(lazily(code.change, "config"));
  changing(
    program,
    "scale <name> <group>",
    "set how many machines a node group has, or how many units an application",
    ["keelson scale demo workers 4", "keelson scale demo control 3"],
  )
    .argument("<count>", "the new count", wholeNumber)
    .action(lazily(code.change, "scale"));
  changing(program, "remove-machine <name> <machine>", "drain and destroy one machine", [
    "keelson remove-machine demo workers-1",
    "keelson remove-machine demo control-0 --force --replace",
  ])
    .option("--force", "destroy it now, with no drain")
    .option("--replace", "make a new machine in its place, and keep the count")
    .action(lazily(code.change, "removeMachine"));
  changing(program, "rotate <name>", "replace every machine's certificates and tokens now", [
    "keelson rotate demo",
  ]).action(lazily(code.change, "rotate"));
  command(program, "set-cloud [name]", "replace a cluster's cloud credentials, or set those for Magnum's API", [
    "keelson set-cloud demo --cloud production",
    "keelson set-cloud --cloud production",
  ])
    .option("--cloud <cloud>", "an entry of clouds.yaml; by default the cluster's, or the OS_ variables")
    .action(lazily(code.cloud, "setCloud"));
  command(program, "backup <name> <file>", "save a cluster in one encrypted file", [
    "KEELSON_PASSPHRASE=... keelson backup demo demo.backup",
    "KEELSON_PASSPHRASE=... keelson backup demo - | ssh vault 'cat > demo.backup'",
  ])
    .option("-y, --yes", "replace the file if it exists")
    .option("--snapshot <machine:path>", "use a snapshot of etcd that is on a machine, and take no new one")
    .action(lazily(code.backup, "backup"));
  changing(program, "restore <file>", "rebuild a cluster from its backup, on new machines", [
    "KEELSON_PASSPHRASE=... keelson restore demo.backup",
    "KEELSON_PASSPHRASE=... keelson restore demo.backup --onto new-hosts.yaml",
  ])
    .option("--onto <file>", "a cluster file whose name and machines take the place of the backup's")
    .action(lazily(code.backup, "restore"));

  const local = bare(program, "local", "power local machines off and on", ["keelson local stop demo workers-0"]);
  changing(local, "stop <name> <machine>", "cut a local machine's power", ["keelson local stop demo workers-0"]).action(
    lazily(code.change, "powerOff"),
  );
  changing(local, "start <name> <machine>", "power a local machine on", ["keelson local start demo workers-0"]).action(
    lazily(code.change, "powerOn"),
  );
}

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
  for (const add of [addBuilding, addLooking, addUsing, addApplications, addOperating, addController]) {
    add(program);
    if (program.commands.some((each) => each.name() === wanted)) break;
  }
  return program.helpCommand("help [command]", "show a command's flags and examples");
}
