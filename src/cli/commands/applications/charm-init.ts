import { existsSync, readdirSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { KeelsonError } from "../../../basics/errors.ts";
import { applicationName } from "../../../basics/names.ts";
import { quote } from "../../../basics/suggest.ts";
import { fileError } from "../../input/file.ts";
import { bundleDirectory } from "../../installation.ts";
import { type Formatted, print } from "../../output/output.ts";
import { pathFrom } from "../../output/relative-paths.ts";

const charm = (name: string): string => `import { active, blocked, defineCharm, option, terminated } from "keelson/sdk";

const path = "/etc/${name}.conf";

export default defineCharm({
  name: "${name}",
  options: { greeting: option.string("What the file says.", "hello") },
  endpoints: {},

  async reconcile({ config, host }) {
    if (config.greeting === "") return blocked("the option greeting is empty");
    await host.file({ path, content: \`\${config.greeting}\\n\` });
    return active();
  },

  async remove({ host }) {
    await host.remove(path);
    return terminated();
  },
});
`;

const test = (name: string): string => `import { TestUnit } from "keelson/testing";
import { expect, test } from "vitest";
import charm from "./charm.ts";

test("it writes the greeting, and takes it away again", async () => {
  const unit = new TestUnit(charm);
  const { status, files } = await unit.reconcile({ config: { greeting: "ahoy" } });
  expect(status.kind).toBe("active");
  expect(files["/etc/${name}.conf"]).toBe("ahoy\\n");
  expect((await unit.remove()).files["/etc/${name}.conf"]).toBeUndefined();
});
`;

export async function init(directory: string, options: Formatted): Promise<void> {
  const name = basename(resolve(directory));
  if (!applicationName.test(name))
    throw new KeelsonError(
      "invalid",
      `${quote(name)} cannot name a charm`,
      "Use lower-case letters, digits and hyphens, with a letter in every part.",
    );
  const devDependencies = { keelson: `file:${pathFrom(resolve(directory), dirname(bundleDirectory))}`, vitest: "^4" };
  const manifest = { private: true, type: "module", scripts: { test: "vitest run" }, devDependencies };
  const files = {
    "charm.ts": charm(name),
    "charm.test.ts": test(name),
    "package.json": `${JSON.stringify(manifest, null, 2)}\n`,
  };
  try {
    if (existsSync(directory) && readdirSync(directory).length > 0)
      throw new KeelsonError("refused", `${directory} is not empty`, "Choose another directory.");
    await mkdir(directory, { recursive: true });
    for (const [file, content] of Object.entries(files))
      await writeFile(join(directory, file), content, { flag: "wx" });
  } catch (error) {
    throw error instanceof KeelsonError ? error : fileError("write", directory, error);
  }
  await print(
    options,
    { directory, files: Object.keys(files) },
    () => `Wrote ${directory}.  Next: keelson deploy NAME ${directory}`,
  );
}
