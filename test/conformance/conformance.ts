/** `npm run conformance` runs upstream's conformance tests on the example cluster. docs/conformance.md has the method. */
import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { parse } from "yaml";
import { pullThroughMirror } from "../mirror/nodes.ts";
import { Cluster } from "../support/cluster.ts";
import { repository, Site } from "../support/site.ts";
import { pushTestImages } from "./images.ts";
import { leftOut } from "./left-out.ts";
import { conformancePrograms } from "./programs.ts";
import { readResults, recordDirectory, recordOutcomes } from "./record.ts";
import { parts, Suite } from "./suite.ts";
import { testsToRun, verdictOf } from "./verdict.ts";

/** Some tests name images that must not exist. The mirror tells a node so at once. */
const registries = ["registry.k8s.io", "invalid.registry.k8s.io", "docker.io"];

const say = (line) => console.log(`conformance: ${line}`);

const { afresh, netpol } = parseArgs({ options: { afresh: { type: "boolean" }, netpol: { type: "boolean" } } }).values;
const focus = process.env.FOCUS ? new RegExp(process.env.FOCUS) : undefined;
const scope = netpol ? { leftOut: {}, focus: focus ?? /Netpol/ } : { leftOut, focus };
const processes = Number(process.env.PROCESSES ?? 8);
if (!Number.isInteger(processes) || processes < 1) throw new Error("PROCESSES must be a whole number, from 1 up");

const record = await recordDirectory();
const programs = await conformancePrograms();
const site = new Site();
const suite = new Suite(programs, site.directory, netpol ? parts.netpol : parts.conformance);

/** Returns the path of a kubeconfig. */
async function startCluster() {
  await pushTestImages(process.env.KEELSON_MIRROR, await suite.images(), programs);
  const cluster = new Cluster(site, parse(await readFile(join(repository, "examples/kubernetes.yaml"), "utf8")));
  say("starting the cluster");
  await cluster.up();
  await pullThroughMirror(cluster, registries);
  return site.write("conformance.kubeconfig", await cluster.keelson("kubeconfig"));
}

/** Returns what failed outside any test. */
async function runTests(tests) {
  const kubeconfig = await startCluster();
  const interruption = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"]) process.on(name, () => interruption.abort());
  const rounds = [
    { chosen: tests.filter(({ isSerial }) => !isSerial), processes },
    { chosen: tests.filter(({ isSerial }) => isSerial), processes: 1 },
  ];
  for (const { chosen, processes } of rounds.filter(({ chosen }) => chosen.length > 0)) {
    if (interruption.signal.aborted) return ["the run was interrupted"];
    say(`running ${chosen.length} tests, ${processes} at a time`);
    const { outcomes, failures } = await suite.run(chosen, { kubeconfig, processes, signal: interruption.signal });
    await recordOutcomes(record, outcomes);
    if (failures.length > 0) return failures;
  }
  return [];
}

try {
  if (afresh) await rm(record, { recursive: true, force: true });
  const tests = await suite.tests();
  const chosen = testsToRun(tests, readResults(record), scope);
  const failures = chosen.length > 0 ? await runTests(chosen) : [];
  const { lines, isGood } = verdictOf(tests, readResults(record), scope);
  for (const line of [...failures, ...lines]) say(line);
  process.exitCode = isGood && failures.length === 0 ? 0 : 1;
} finally {
  await site.close();
}
