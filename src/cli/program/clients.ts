import { type Command, Option } from "commander";
import { bare, changing, command, duration, wholeNumber } from "./define.ts";
import { lazily } from "./lazily.ts";

const code = {
  kubeconfig: () => import("../commands/clients/kubeconfig.ts"),
  dockerEnv: () => import("../commands/clients/docker-env.ts"),
  credentials: () => import("../commands/clients/credentials.ts"),
  magnumEnv: () => import("../commands/clients/magnum-env.ts"),
  jujuEnv: () => import("../commands/clients/juju-env.ts"),
  exec: () => import("../commands/clients/exec.ts"),
  loadImages: () => import("../commands/images/load.ts"),
  loadedImages: () => import("../commands/images/loaded.ts"),
  exportImages: () => import("../commands/images/export.ts"),
};

/** Defines a command that gives out a credential. */
function issuing(...definition: Parameters<typeof command>): Command {
  return command(...definition)
    .option("--label <text>", "what it is for, as `credentials list` will show")
    .option("--lifetime <duration>", "have it expire sooner than it would", duration);
}

function addCredentials(program: Command): void {
  const listing = ["keelson credentials list demo"];
  const credentials = bare(program, "credentials", "list or revoke kubeconfigs and Docker certificates", listing);
  command(credentials, "list <name>", "show who got each, and when", listing).action(lazily(code.credentials, "list"));
  command(credentials, "revoke <name>", "end some, and leave their users' others", [
    "keelson credentials revoke demo 3",
  ])
    .argument("<ids...>", "their numbers in the list", (text, ids: number[] = []) => [...ids, wholeNumber(text)])
    .action(lazily(code.credentials, "revoke"));
}

export function addClients(program: Command): void {
  program.commandsGroup("Use:");
  issuing(program, "kubeconfig <name>", "print a kubeconfig with your own identity", [
    "keelson kubeconfig demo > demo.kubeconfig",
    "keelson kubeconfig demo --merge",
  ])
    .option("--merge", "print nothing, and add a context to your own kubeconfig, which `down` takes out")
    .option("--context <name>", "with --merge, the context's name, in place of keelson-NAME")
    .action(lazily(code.kubeconfig, "kubeconfig"));
  issuing(program, "docker-env <name>", "print the variables with which `docker` reaches a swarm", [
    'eval "$(keelson docker-env demo)"',
  ])
    .option("--cert-dir <directory>", "where to write the client's key and certificates")
    .option("-y, --yes", "replace what that directory holds for another server")
    .action(lazily(code.dockerEnv, "dockerEnv"));
  addCredentials(program);
  command(program, "magnum-env", "print the variables with which `openstack coe` reaches this controller", [
    'eval "$(keelson magnum-env)"',
  ]).action(lazily(code.magnumEnv, "magnumEnv"));
  command(program, "juju-env <name>", "write the files with which Juju's clients find a cluster", [
    'eval "$(keelson juju-env demo)"',
  ])
    .option("--dir <directory>", "where to write them")
    .action(lazily(code.jujuEnv, "jujuEnv"));
  bare(program, "exec <name> <machine> <command...>", "run a command on a machine, as root", [
    "keelson exec demo workers-0 -- systemctl status kubelet",
    "keelson exec demo control-0 -- kubectl get nodes",
  ]).action(lazily(code.exec, "exec"));
  bare(program, "shell <name> <machine> [command...]", "open a terminal on a machine, as root", [
    "keelson shell demo workers-0",
    "keelson shell demo control-0 -- top",
  ]).action(lazily(code.exec, "shell"));
  const images = bare(program, "images", "put container images on the nodes, or write out Keelson's own", [
    "keelson images load demo app.tar",
  ]);
  changing(images, "load <name> <images...>", "put images from Docker, Podman or an archive on every node", [
    "keelson images load demo app:1 sidecar:1",
    "keelson images load demo app.tar",
    "docker save app:1 | keelson images load demo -",
  ])
    .addOption(new Option("--from <program>", "the only one to ask for the images").choices(["docker", "podman"]))
    .action(lazily(code.loadImages, "loadImages"));
  command(images, "list <name>", "list the images that have been loaded", ["keelson images list demo"]).action(
    lazily(code.loadedImages, "listImages"),
  );
  changing(images, "remove <name> <images...>", "take loaded images off every node", [
    "keelson images remove demo app:1",
  ]).action(lazily(code.loadedImages, "removeImages"));
  command(
    images,
    "export <name> <directory>",
    "write out Keelson's own images, for a registry or an existing cluster",
    ["keelson images export demo images"],
  )
    .option("-y, --yes", "replace the file if it exists")
    .action(lazily(code.exportImages, "exportImages"));
}
