import { type Command, Option } from "commander";
import { engineNames } from "../../engines/traits.ts";
import { architectureList, bare, changing, command, commaSeparated } from "./define.ts";
import { lazily } from "./lazily.ts";

const code = {
  init: () => import("../commands/building/init.ts"),
  validate: () => import("../commands/building/validate.ts"),
  schema: () => import("../commands/building/schema.ts"),
  doctor: () => import("../commands/building/doctor.ts"),
  fetch: () => import("../commands/building/fetch.ts"),
  cache: () => import("../commands/cache/cache.ts"),
  plan: () => import("../commands/building/plan-and-up.ts"),
  async up() {
    (await import("../spawn-controller.ts")).loadControllerAhead();
    return import("../commands/building/plan-and-up.ts");
  },
  down: () => import("../commands/building/down.ts"),
};

function addCache(program: Command): void {
  const cache = bare(program, "cache", "show or clean the cache of downloads and machine images", [
    "keelson cache show",
    "keelson cache clean",
  ]);
  command(cache, "show", "show what the cache holds, and which clusters need it", ["keelson cache show"]).action(
    lazily(code.cache, "show"),
  );
  command(cache, "clean", "remove what is old, and that no cluster of any home needs", [
    "keelson cache clean",
    "keelson cache clean --all --yes",
  ])
    .option("--all", "also remove what only the next new cluster would use")
    .option("-y, --yes", "agree to remove what is listed")
    .action(lazily(code.cache, "clean"));
}

export function addBuilding(program: Command): void {
  program.commandsGroup("Build:");
  command(program, "init", "write a starter cluster file", [
    "keelson init",
    "keelson init staging.yaml --name staging --engine swarm",
    "keelson init --hosts ubuntu@a,ubuntu@b,ubuntu@c",
  ])
    .argument("[file]", "where to write it, or - to print it", "cluster.yaml")
    .option("--name <name>", "the cluster's name", "demo")
    .addOption(new Option("--engine <engine>", "what it runs").choices(engineNames).default("kubernetes"))
    .option("--hosts <hosts>", "SSH hosts, separated by commas; the first is the control plane", commaSeparated)
    .action(lazily(code.init, "init"));
  command(program, "validate <file>", "check a cluster file", [
    "keelson validate cluster.yaml",
    "keelson validate cluster.yaml --format json",
  ]).action(lazily(code.validate, "validate"));
  bare(program, "schema", "print the cluster file's JSON Schema, for editors", [
    "keelson schema > cluster.schema.json",
  ]).action(lazily(code.schema, "schema"));
  command(program, "doctor [file]", "check this machine, or a file's hosts", [
    "keelson doctor",
    "keelson doctor cluster.yaml",
  ]).action(lazily(code.doctor, "doctor"));
  command(program, "fetch <file>", "fill the cache, so that `up` needs no network", [
    "keelson fetch cluster.yaml",
    "keelson fetch cluster.yaml --arch amd64,arm64",
  ])
    .option("--arch <architectures>", "the hosts' architectures, if not this machine's", architectureList)
    .option("--upgrade", "also fetch the versions of etcd that an older cluster passes through")
    .action(lazily(code.fetch, "fetch"));
  addCache(program);
  command(program, "plan <file>", "show what `up` would change", [
    "keelson plan cluster.yaml",
    "keelson plan cluster.yaml --check",
  ])
    .option("--check", "exit with 4 if there are changes")
    .action(lazily(code.plan, "plan"));
  changing(program, "up <file>", "make the cluster match its file", [
    "keelson up cluster.yaml",
    "keelson up cluster.yaml --yes --timeout 5m",
  ]).action(lazily(code.up, "up"));
  changing(program, "down <name>", "destroy a cluster", ["keelson down demo", "keelson down demo --yes"])
    .option("--force", "leave SSH hosts, or an existing cluster, as they are if they cannot be reached")
    .option("--if-exists", "succeed if there is no such cluster")
    .action(lazily(code.down, "down"));
}
