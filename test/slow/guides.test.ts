/**
 * Runs the commands of the tutorial and of the how-tos as they are written. Each `sh` block must succeed, and must print
 * the lines of a `text` block that follows it, where `…` stands for anything.
 */
import { copyFileSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { imageArchive } from "../support/any-cluster.ts";
import { blocksOf, readPage } from "../support/markdown.ts";
import { repository, Site, start } from "../support/site.ts";

/** A reader's terminal, in which the folder and the exported variables last from one block to the next. */
class Terminal {
  readonly site = new Site();
  readonly folder = join(this.site.directory, "work");
  private readonly state = join(this.site.directory, "state.sh");
  private readonly programs = join(this.site.directory, "bin");

  async open() {
    for (const path of [this.folder, this.programs]) mkdirSync(path);
    const { artifacts } = await this.site.json("fetch", join(repository, "examples/kubernetes.yaml"));
    symlinkSync(artifacts.find(({ id }) => id.startsWith("kubectl@")).path, join(this.programs, "kubectl"));
    symlinkSync(join(repository, "bin/keelson"), join(this.programs, "keelson"));
    writeFileSync(this.state, "");
  }

  async type(commands) {
    const env = {
      ...process.env,
      PATH: `${this.programs}:${process.env.PATH}`,
      HOME: this.site.directory,
      KEELSON_HOME: this.site.home,
      KUBECONFIG: "",
      no_proxy: "*",
    };
    const script = `exec 2>&1\nsource "$1"\n${commands}\n{ export -p; printf 'cd %q\\n' "$PWD"; } >"$1"`;
    const options = { cwd: this.folder, env };
    const { code, stdout } = await start(["bash", "-eo", "pipefail", "-c", script, "bash", this.state], options).ended;
    console.log(`${commands}\n${stdout}`);
    expect(code, stdout).toBe(0);
    return stdout;
  }
}

function patternOf(line) {
  const parts = line.split("…").map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/ +/g, " +"));
  return new RegExp(`^${parts.join(".*")}`, "m");
}

/** `afterEach` stands in for what a reader has and the test has not, such as Docker Hub. */
function followPage(path, { before = async (_) => {}, afterEach = async (_terminal, _commands) => {} }) {
  const terminal = new Terminal();
  const blocks = blocksOf(readPage(path));
  const steps = blocks.flatMap(({ language, code, heading }, index) => {
    const printed = blocks[index + 1]?.language === "text" ? blocks[index + 1].code.trim().split("\n") : [];
    return language === "sh" ? [{ heading, code, printed }] : [];
  });
  beforeAll(() => terminal.open().then(() => before(terminal)));
  afterAll(() => terminal.site.close());

  test.for(steps)("$heading", async ({ code, printed }) => {
    const output = await terminal.type(code);
    for (const line of printed) expect(output).toMatch(patternOf(line));
    await afterEach(terminal, code);
  });
}

describe("Your first application", () => {
  followPage("docs/guides/first-application.md", {
    async afterEach({ site }, commands) {
      if (commands.includes("--merge"))
        await site.run("images", "load", "hello", await imageArchive(site, "docker.io/library/busybox:1.37"));
    },
  });
});

describe("How-tos", () => {
  followPage("docs/guides/how-to.md", {
    async before({ site, folder }) {
      const command = ["sh", "-c", "mkdir /www; hostname >/www/index.html; exec httpd -f -p 8080 -h /www"];
      copyFileSync(await imageArchive(site, "app:1", command), join(folder, "app.tar"));
    },
  });
});
