/** `kubeadm init` and two joins, and later a third, on local machines that are booted and have their images. */
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { succeeded } from "../../src/controller/machines/remote.ts";
import { machinePaths } from "../../src/host/paths.ts";
import type { Blob } from "../../src/model/state/entities.ts";
import { LocalProvider } from "../../src/providers/local/local-provider.ts";
import type { ClusterHandle } from "../../src/providers/provider.ts";
import { specSchema } from "../../src/spec/spec.ts";
import { allDone } from "../../src/system/concurrency.ts";
import { cacheDirectory, homeAt } from "../../src/system/home.ts";
import { shellWord } from "../../src/system/processes/shell.ts";
import { directoryOf } from "../figures.ts";
import { crossFinishLine, type Result, timeJoin } from "./finish-line.ts";
import { initConfig, joinConfig, prepareScript } from "./kubeadm-host.ts";
import { fetchPrograms } from "./programs.ts";

const names = ["control-0", "workers-0", "workers-1", "workers-2"] as const;
const nothing = async (): Promise<void> => undefined;

export async function runKubeadm(tuned: boolean, busybox: Blob): Promise<Result> {
  const home = homeAt(join(directoryOf("kubeadm"), "state"));
  const blobs = await fetchPrograms();
  const provider = new LocalProvider(home, cacheDirectory());
  const cluster: ClusterHandle = {
    uuid: randomUUID(),
    spec: specSchema().parse({ name: "kubeadm" }),
    signal: new AbortController().signal,
    machines: () => [],
    recall: () => undefined,
    remember: nothing,
    report: nothing,
    record: nothing,
  };
  const on = async (name: string, script: string): Promise<void> => {
    const child = await provider.spawn(cluster, { name }, ["sh", "-ec", script]);
    child.stdin.end();
    child.stdout.resume();
    await succeeded(child, `a script on ${name}`);
  };
  const kubeadm = (name: string, verb: string, config: string): Promise<void> =>
    on(name, `printf %s ${shellWord(config)} >/kubeadm.yaml; kubeadm ${verb} --config /kubeadm.yaml`);
  // These machines have no agent: its service is turned off first thing.
  const agent = {
    credentials: { url: "", ca: "", tag: "", password: "" },
    runtime: busybox,
    bundle: busybox,
    blobOf: (id: string) => blobs.get(id),
  };
  const programs = Object.fromEntries(
    [...blobs].map(([id, { sha256 }]) => [id.split("@")[0], `${machinePaths.sharedBlobs}/${sha256}`]),
  );
  try {
    await provider.prepare(cluster);
    const addresses = (await allDone(names.map((name) => provider.start(cluster, { name }, agent)))).map(
      ({ address }) => address,
    );
    const booted = "until systemctl is-system-running | grep -q 'running\\|degraded'; do sleep 0.1; done";
    await allDone(names.map((name, index) => on(name, `${booted}\n${prepareScript(programs, addresses, index)}`)));
    const [address = ""] = addresses;
    const path = join(home.clusterDirectory(cluster.uuid), "local/machines/control-0/upper/etc/kubernetes/admin.conf");
    const find = (): { path: string; address: string } => ({ path, address });

    const start = Date.now();
    await kubeadm(names[0], "init", initConfig(address, tuned));
    const initiated = (Date.now() - start) / 1000;
    const joins = allDone(names.slice(1, 3).map((name) => kubeadm(name, "join", joinConfig(address))));
    const [times] = await Promise.all([crossFinishLine(find, busybox, start), joins]);
    const joined = await timeJoin(find, () => kubeadm(names[3], "join", joinConfig(address)));
    return { ...times, joined, joinedAtOnce: times.ready - initiated };
  } finally {
    await provider.tearDown(cluster);
  }
}
