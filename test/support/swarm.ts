/** A real swarm, seen through `keelson` and the stock `docker` client. */
import { join } from "node:path";
import { expect } from "vitest";
import { imagePath } from "../../src/providers/local/image.ts";
import { findProgram } from "../../src/system/files.ts";
import { cacheDirectory } from "../../src/system/home.ts";
import { AnyCluster, image } from "./any-cluster.ts";
import { eventually, succeed } from "./site.ts";

export const dockerClient = findProgram("docker") ?? join(imagePath(cacheDirectory()), "usr/bin/docker");

export class Swarm extends AnyCluster {
  environment: string;

  async connect() {
    this.environment = await this.keelson("docker-env");
  }

  /** In a shell that has evaluated what `docker-env` printed. */
  dockerCommand(...args) {
    const script = `${this.environment}\nexport DOCKER_CONFIG=/nonexistent; exec "$@"`;
    return ["sh", "-c", script, "sh", dockerClient, ...args];
  }

  async docker(...args) {
    return (await succeed(this.dockerCommand(...args))).trim();
  }

  async nodes() {
    const ids = (await this.docker("node", "ls", "--quiet")).split("\n");
    const nodes = JSON.parse(await this.docker("node", "inspect", ...ids));
    return nodes.sort((a, b) => String(a.Description.Hostname).localeCompare(b.Description.Hostname));
  }

  async readyNodes() {
    return (await this.nodes())
      .filter(({ Status, Spec }) => Status.State === "ready" && Spec.Availability === "active")
      .map(({ Description }) => Description.Hostname);
  }

  async managers() {
    const nodes = (await this.nodes()).filter(({ ManagerStatus }) => ManagerStatus);
    return Object.fromEntries(
      nodes.map(({ Description, ManagerStatus }) => [
        Description.Hostname,
        ManagerStatus.Leader ? "leader" : ManagerStatus.Reachability,
      ]),
    );
  }

  /** Each task answers HTTP on port 8080 with its node's name. This kernel may have no IPVS, hence dnsrr. */
  async createService(name, ...flags) {
    if (!(await this.docker("network", "ls", "--format={{.Name}}")).split("\n").includes("mesh"))
      await this.docker("network", "create", "--driver=overlay", "--attachable", "mesh");
    const script = "mkdir /www; echo $NODE > /www/index.html; trap exit TERM; httpd -f -p 8080 -h /www & wait";
    const common = [
      "--detach",
      "--no-resolve-image",
      "--network=mesh",
      "--endpoint-mode=dnsrr",
      "--env=NODE={{.Node.Hostname}}",
    ];
    await this.docker(
      "service",
      "create",
      `--name=${name}`,
      ...common,
      "--restart-delay=1s",
      ...flags,
      image,
      "sh",
      "-c",
      script,
    );
  }

  /** The nodes of its running tasks. */
  async tasksOf(service) {
    const lines = (
      await this.docker(
        "service",
        "ps",
        "--format={{.Node}} {{.CurrentState}}",
        "--filter=desired-state=running",
        service,
      )
    ).split("\n");
    return lines
      .filter((line) => line.includes(" Running"))
      .map((line) => line.split(" ")[0])
      .sort();
  }

  /** Who answers a container on the manager that asks each of the service's addresses on the overlay. */
  async answersOf(service) {
    const script = `nslookup -type=a tasks.${service} | while read -r key value; do
      case "$key $value" in "Address: 10."*) wget -qO- "http://$value:8080";; esac; done`;
    return (await this.docker("run", "--rm", "--network=mesh", image, "sh", "-c", script)).split("\n").sort();
  }

  async expectOverlayWorks(service, nodes) {
    await eventually(async () => expect(await this.tasksOf(service)).toEqual(nodes));
    await eventually(async () => expect(await this.answersOf(service)).toEqual(nodes));
  }
}
