/** Remedies are typed on a real cluster in test/slow. This reaches the ones that no test there provokes. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createProgram } from "../../src/cli/program/program.ts";
import { checkWithEngine, kindOf, settableOptions } from "../../src/engines/index.ts";
import { releases } from "../../src/releases/releases.ts";
import { parseSpec } from "../../src/spec/cluster-file.ts";
import { repository } from "../support/site.ts";

/** Each command line that a message in the source quotes, with its file. */
function quotedCommands() {
  const source = join(repository, "src");
  return readdirSync(source, { recursive: true })
    .filter((file) => file.endsWith(".ts") && !file.endsWith(".test.ts"))
    .flatMap((file) => {
      const code = readFileSync(join(source, file), "utf8").replace(/^\s*(\/\/|\/?\*).*$/gm, "");
      return [...code.matchAll(/`keelson ([a-z][^`]*?)\\?`/g)].map(([, line]) => ({ file, line }));
    });
}

function problemIn(line) {
  const words = line.split(" -- ")[0].replace(/[[\]]/g, "").split(" ");
  let command = createProgram();
  while (command.commands.length > 0 && /^[a-z]/.test(words[0] ?? "")) {
    const word = words.shift();
    command = command.commands.find((each) => each.name() === word);
    if (!command) return `there is no command "${word}"`;
  }
  const unknown = words.find((word) => /^--[a-z-]+$/.test(word) && !command.options.some(({ long }) => long === word));
  return unknown && `${command.name()} has no ${unknown}`;
}

test("every command that a message gives exists, with its flags", () => {
  const quoted = quotedCommands();
  expect(quoted.length).toBeGreaterThan(30);
  expect(problemIn("remove-machine demo a --gently")).toBe("remove-machine has no --gently");
  expect(quoted.filter(({ line }) => problemIn(line))).toEqual([]);
});

test.each(["kubernetes", "swarm"])("an option that %s works out leads only to a field that the file has", (engine) => {
  const schema = JSON.parse(readFileSync(join(repository, "schema/cluster.schema.json"), "utf8"));
  const spec = parseSpec({ name: "demo", engine, nodeGroups: { control: { role: "control-plane" } } }, checkWithEngine);
  const fields = kindOf(spec)
    .expand(spec, { running: releases.at(-1).upstream, ahead: [] }, true)
    .applications.flatMap(({ name, config }) =>
      Object.keys(config)
        .filter((option) => !settableOptions(spec, name).includes(option))
        .flatMap((option) => kindOf(spec).fieldBehind(option, name === "control") ?? []),
    );
  expect(fields).toContain("network.podCidr");
  for (const field of fields)
    expect(
      field
        .split(".")
        .reduce((section, key) => (key === "*" ? section?.additionalProperties : section?.properties?.[key]), schema),
      field,
    ).toBeDefined();
});
