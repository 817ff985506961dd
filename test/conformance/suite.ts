/** Upstream's `e2e.test`, run through ginkgo. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, readFile, symlink } from "node:fs/promises";
import { join } from "node:path";
import { succeed } from "../support/site.ts";
import { outcomesOf, suiteFailuresOf, testsOf } from "./report.ts";

/** ginkgo's label filters for the parts of `e2e.test` that can be run. SCTP needs a module that many kernels lack. */
export const parts = {
  conformance: "Conformance",
  netpol: "/^Feature:NetworkPolicy$/ && !/SCTPConnectivity/",
};

const exactly = (name) => ` ${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
const readJson = async (path) => JSON.parse(await readFile(path, "utf8"));

export class Suite {
  constructor(
    private readonly programs,
    private readonly directory,
    private readonly labels = parts.conformance,
  ) {}

  async images() {
    return (await succeed([this.programs["e2e.test"], "--list-images"])).trim().split("\n");
  }

  async tests() {
    const report = join(this.directory, "dry-run.json");
    const flags = ["dry-run", `label-filter=${this.labels}`, `json-report=${report}`].map((flag) => `--ginkgo.${flag}`);
    await succeed([this.programs["e2e.test"], ...flags], { cwd: this.directory });
    return testsOf(await readJson(report));
  }

  /** When `signal` aborts, ginkgo gives up the tests in hand and reports those that have ended. */
  async run(tests, { kubeconfig, processes, signal }) {
    const work = await mkdtemp(join(this.directory, "ginkgo-"));
    const suite = join(work, "e2e.test");
    // ginkgo knows a compiled suite by the end of its name, and runs it in the folder that it is in.
    await symlink(this.programs["e2e.test"], suite);
    const command = [
      this.programs.ginkgo,
      `--procs=${Math.min(processes, tests.length)}`,
      `--label-filter=${this.labels}`,
      ...tests.map(({ name }) => `--focus=${exactly(name)}`),
      ...["--timeout=24h", "--silence-skips", "--no-color", `--output-dir=${work}`, "--json-report=report.json"],
      suite,
      "--",
      ...["--provider=skeleton", `--kubeconfig=${kubeconfig}`, `--kubectl-path=${this.programs.kubectl}`],
    ];
    // It has a process group of its own, since a second signal would make it leave without its report.
    const child = spawn("setpriv", ["--pdeathsig=TERM", ...command], {
      detached: true,
      stdio: ["ignore", "inherit", "inherit"],
      env: { ...process.env, HOME: work, TMPDIR: this.directory },
    });
    const interrupt = () => process.kill(-child.pid, "SIGINT");
    signal.addEventListener("abort", interrupt);
    const [code] = await once(child, "exit").finally(() => signal.removeEventListener("abort", interrupt));
    const path = join(work, "report.json");
    if (!existsSync(path)) return { outcomes: [], failures: [`ginkgo exited with ${code} and wrote no report`] };
    const report = await readJson(path);
    const outcomes = outcomesOf(report);
    const failures = suiteFailuresOf(report);
    const isExplained = code === 0 || failures.length > 0 || outcomes.some(({ failure }) => failure);
    return { outcomes, failures: isExplained ? failures : [`ginkgo exited with ${code}`] };
  }
}
