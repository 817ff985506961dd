import type { Command } from "commander";
import { command, following } from "./define.ts";
import { lazily } from "./lazily.ts";

const code = {
  list: () => import("../commands/inspection/list.ts"),
  status: () => import("../commands/inspection/status.ts"),
  versions: () => import("../commands/inspection/versions.ts"),
  events: () => import("../commands/inspection/events.ts"),
  logs: () => import("../commands/inspection/logs.ts"),
  report: () => import("../commands/inspection/report.ts"),
  dashboard: () => import("../commands/inspection/dashboard.ts"),
  exportSpec: () => import("../commands/inspection/export.ts"),
};

export function addInspection(program: Command): void {
  program.commandsGroup("Look:");
  command(program, "list", "list the clusters", ["keelson list"]).action(lazily(code.list, "list"));
  command(program, "status <name>", "show how a cluster stands", [
    "keelson status demo --watch",
    "keelson status demo --format json",
  ])
    .option("-w, --watch", "keep showing it as it changes")
    .option("--all", "list healthy machines and components too")
    .action(lazily(code.status, "status"));
  command(program, "why <name>", "show what a cluster is waiting for, from the root cause", [
    "keelson why demo",
  ]).action(lazily(code.status, "why"));
  command(program, "versions [name]", "list the releases, or show what a cluster runs and could move to", [
    "keelson versions",
    "keelson versions demo",
  ]).action(lazily(code.versions, "versions"));
  following(program, "events <name>", "show what has happened to a cluster", ["keelson events demo --follow"])
    .option("--users", "show only what users did")
    .action(lazily(code.events, "events"));
  following(program, "logs <name> [unit]", "show the journals of a cluster, or of a unit, application or machine", [
    "keelson logs demo workers/0",
    "keelson logs demo control-0 --follow",
    "keelson logs demo --audit",
  ])
    .option("--audit", "show the API servers' audit log instead")
    .action(lazily(code.logs, "logs"));
  command(program, "report <name> [file]", "write status, events and logs to one archive, with no secrets", [
    "keelson report demo",
  ])
    .option("-y, --yes", "replace the file if it exists")
    .action(lazily(code.report, "report"));
  command(program, "dashboard", "open the dashboard, through a link that works once", ["keelson dashboard"])
    .option("--no-open", "only print the link")
    .action(lazily(code.dashboard, "dashboard"));
  command(program, "export <name>", "print a cluster's stored spec", ["keelson export demo > cluster.yaml"]).action(
    lazily(code.exportSpec, "exportSpec"),
  );
}
