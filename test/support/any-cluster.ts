/** A real cluster of any engine, seen through `keelson`. */
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { copyFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { repository, type Site, succeed } from "./site.ts";

if (!process.env.KEELSON_TEST_ROOT || execFileSync("ip", ["route", "show", "default"]).length > 0) {
  throw new Error(
    "real clusters run only in a network namespace with no uplink: use `npm test` or `npm run test:slow`",
  );
}

export const image = "localhost/test/busybox:1";

export function specOf(name, { control = 1, workers = 2, ...more } = {}) {
  return {
    name,
    nodeGroups: { control: { role: "control-plane", count: control }, workers: { role: "worker", count: workers } },
    ...more,
  };
}

/** An archive as `docker save` writes one. */
export async function imageArchive(site: Site, name = image, command?) {
  const work = join(site.directory, "image");
  mkdirSync(join(work, "root/bin"), { recursive: true });
  copyFileSync(join(repository, "node_modules/.cache/test-tools/busybox"), join(work, "root/bin/busybox"));
  for (const name of ["sh", "httpd", "wget", "nslookup", "sleep", "cat", "mkdir", "hostname"])
    symlinkSync("busybox", join(work, "root/bin", name));
  await succeed(["tar", "-cf", "layer.tar", "-C", "root", "bin"], { cwd: work });
  const digest = createHash("sha256")
    .update(readFileSync(join(work, "layer.tar")))
    .digest("hex");
  const config = {
    architecture: process.arch === "x64" ? "amd64" : process.arch,
    os: "linux",
    config: { Env: ["PATH=/bin"], Cmd: command },
  };
  writeFileSync(
    join(work, "config.json"),
    JSON.stringify({ ...config, rootfs: { type: "layers", diff_ids: [`sha256:${digest}`] } }),
  );
  writeFileSync(
    join(work, "manifest.json"),
    JSON.stringify([{ Config: "config.json", RepoTags: [name], Layers: ["layer.tar"] }]),
  );
  await succeed(["tar", "-czf", "../busybox.tar.gz", "manifest.json", "config.json", "layer.tar"], { cwd: work });
  await succeed(["rm", "-r", work]);
  return join(site.directory, "busybox.tar.gz");
}

export abstract class AnyCluster {
  constructor(
    readonly site: Site,
    public spec,
  ) {}

  get name() {
    return this.spec.name;
  }

  get file() {
    return this.site.write(`${this.name}.yaml`, this.spec);
  }

  async up(...flags) {
    const output = await this.site.run("up", this.file, "--timeout", "5m", ...flags);
    await this.connect();
    return output;
  }

  /** Gets what the engine's own client needs. */
  abstract connect(): Promise<void>;

  keelson(command, ...args) {
    return this.site.run(...command.split(" "), this.name, ...args);
  }

  status() {
    return this.site.json("status", this.name);
  }

  async events() {
    return (await this.site.json("events", this.name, "--lines", "10000")).map(
      ({ subject, message }) => `${subject}: ${message}`,
    );
  }

  async loadImage() {
    await this.keelson("images load", await imageArchive(this.site));
  }

  async on(machine, ...command) {
    return (await this.keelson("exec", machine, "--", ...command)).trim();
  }

  /** Changes whenever one of Keelson's services on the machine is started. */
  async startsOn(machine) {
    const units = ["kube*", "etcd*", "containerd*", "docker*", "keelson-*"];
    const listing = await this.on(machine, "systemctl", "show", "--property=Id,InvocationID", ...units);
    return Object.fromEntries(
      [...listing.matchAll(/^Id=(.*)\.service\nInvocationID=(.*)$/gm)].map(([, name, id]) => [name, id]),
    );
  }

  async starts() {
    const { machines } = await this.status();
    return Object.fromEntries(await Promise.all(machines.map(async ({ name }) => [name, await this.startsOn(name)])));
  }
}
