/** A model of the `helm` program, as far as the records of its releases go. */
import { applyPatch } from "../../src/basics/merge-patch.ts";
import { pack, unpack } from "../../src/system/packed.ts";
import { ok } from "./api-answers.ts";

const isRelease = ({ type }) => type === "helm.sh/release.v1";
const recordIn = ({ data }) => unpack(atob(data.release));

/** A chart's values say what it does: `manifest` is what it renders, `fails` is its error, and `seconds` its wait. */
export class FakeHelm {
  /** Each run, as `VERB name`. */
  readonly runs = [];

  constructor(private readonly world) {
    const { kubernetes } = world;
    kubernetes.intercept = (method, path, sent) => {
      if (path === "/api/v1/secrets") return ok({ items: [...kubernetes.applied.values()].filter(isRelease) });
      const isMerge = method === "PATCH" && path.includes("sh.helm.release");
      if (isMerge) kubernetes.put(path, applyPatch(kubernetes.applied.get(path), sent));
      else if (method === "POST" && sent.kind === "Namespace") kubernetes.put(`${path}/${sent.metadata.name}`, sent);
      else return;
      return ok();
    };
    const { start } = world.provider;
    world.provider.start = async (cluster, machine, agent) => {
      const isNew = !world.machines.has(machine.name);
      const started = await start(cluster, machine, agent);
      if (isNew) this.installOn(world.machines.get(machine.name));
      return started;
    };
  }

  statusesOf(name) {
    return this.secretsOf(name).map(([, secret]) => recordIn(secret).info.status);
  }

  private installOn(machine) {
    const run = machine.system.run.bind(machine.system);
    machine.system.run = (command, options) =>
      command.some((word) => word.endsWith("/helm")) && command[0] === "env"
        ? this.run(command.slice(command.findIndex((word) => word.startsWith("/")) + 1), options, machine.agent)
        : run(command, options);
  }

  private secretsOf(name) {
    return [...this.world.kubernetes.applied].filter(
      ([, each]) => isRelease(each) && each.metadata.labels.name === name,
    );
  }

  private store(namespace, labels, record) {
    const name = `sh.helm.release.v1.${labels.name}.v${labels.version}`;
    const creationTimestamp = new Date(this.world.clock.now()).toISOString();
    this.world.kubernetes.put(`/api/v1/namespaces/${namespace}/secrets/${name}`, {
      type: "helm.sh/release.v1",
      metadata: { name, namespace, creationTimestamp, labels },
      data: { release: btoa(pack(record)) },
    });
  }

  private async run([verb, name, target, ...flags], { input, signal }, agent) {
    const flag = (key) => [target, ...flags].find((word) => word.startsWith(`--${key}=`))?.slice(key.length + 3);
    const namespace = flag("namespace");
    const secrets = this.secretsOf(name);
    this.runs.push(`${verb} ${name}`);
    if (verb === "uninstall") {
      for (const [path] of secrets) this.world.kubernetes.applied.delete(path);
      return { code: 0, stderr: "" };
    }
    if (this.statusesOf(name).at(-1)?.startsWith("pending"))
      this.world.violate(`helm ${verb} was run on ${name}, which is pending`);

    const { manifest, fails, seconds = 1 } = JSON.parse(input ?? "{}");
    const [, base] = (verb === "rollback" ? secrets[Number(target) - 1] : secrets.at(-1)) ?? [];
    const given = Object.fromEntries(
      flag("labels")
        ?.split(",")
        .map((pair) => pair.split("=")) ?? [],
    );
    const labels = { ...base?.metadata.labels, ...given, name, version: `${secrets.length + 1}` };
    const record = verb === "rollback" ? recordIn(base) : { manifest };
    const description = verb === "rollback" ? `Rollback to ${target}` : "";
    this.store(namespace, labels, { ...record, info: { status: `pending-${verb}`, description } });
    // The timer of an agent that is killed never fires.
    await new Promise((resolve, reject) => {
      agent.clock.after(seconds * 1000, resolve);
      signal.addEventListener("abort", () => reject(signal.reason));
    });
    if (fails) {
      this.store(namespace, labels, { ...record, info: { status: "failed", description: fails } });
      return { code: 1, stderr: `Error: ${fails}` };
    }
    for (const [, secret] of secrets.filter(([, each]) => recordIn(each).info.status === "deployed"))
      this.store(namespace, secret.metadata.labels, { ...recordIn(secret), info: { status: "superseded" } });
    this.store(namespace, labels, { ...record, info: { status: "deployed", description } });
    return { code: 0, stderr: "" };
  }
}
