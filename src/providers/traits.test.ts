import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";

const repository = resolve(import.meta.dirname, "../..");

/** For each thing that has traits: how the expressions that hold its name end, and its names. */
const subjects = [
  { expression: /provider(Name|Type|\??\.type)?$/i, names: ["local", "ssh", "openstack", "existing"] },
  { expression: /(engine(Name|\??\.name)?|coe)$/i, names: ["kubernetes", "swarm"] },
];

/** The pairs of expressions that a piece of code holds against each other. */
function pairsIn(node) {
  if (ts.isBinaryExpression(node) && /^[!=]==?$/.test(node.operatorToken.getText())) {
    return [
      { value: node.left, literal: node.right },
      { value: node.right, literal: node.left },
    ];
  }
  if (ts.isCaseClause(node)) return [{ value: node.parent.parent.expression, literal: node.expression }];
  if (ts.isCallExpression(node) && ts.isPropertyAccessExpression(node.expression) && node.arguments.length === 1) {
    const { expression: list, name } = node.expression;
    if (name.text === "includes" && ts.isArrayLiteralExpression(list))
      return list.elements.map((literal) => ({ value: node.arguments[0], literal }));
  }
  return [];
}

const isNameCheck = ({ value, literal }) =>
  ts.isStringLiteral(literal) &&
  subjects.some(({ expression, names }) => names.includes(literal.text) && expression.test(value.getText()));

function nameChecksIn(file, text) {
  const found = [];
  const visit = (node) => {
    if (pairsIn(node).some(isNameCheck)) found.push(`${file}: ${node.getText().split("\n")[0]}`);
    ts.forEachChild(node, visit);
  };
  visit(ts.createSourceFile(file, text, ts.ScriptTarget.Latest, true));
  return found;
}

test.each([
  'spec.provider.type === "local"',
  '"swarm" !== status?.engine',
  '["ssh", "existing"].includes(provider)',
  'switch (spec.engine) { case "kubernetes": }',
])("the search finds %s", (code) => {
  expect(nameChecksIn("sample.ts", code)).toHaveLength(1);
});

test("only the providers, the engines and the file's schema ask for a provider or an engine by name", () => {
  const files = ["src", "web"]
    .flatMap((top) => readdirSync(join(repository, top), { recursive: true }).map((file) => `${top}/${file}`))
    .filter((file) => /(?<!\.test)\.tsx?$/.test(file) && !/^src\/(providers|engines|spec)\//.test(file));
  const checks = files.flatMap((file) => {
    const text = readFileSync(join(repository, file), "utf8");
    // Parsing is slow, and most files hold none of the names.
    const mentionsOne = subjects.some(({ names }) => names.some((name) => text.includes(`"${name}"`)));
    return mentionsOne ? nameChecksIn(file, text) : [];
  });

  expect(files.length).toBeGreaterThan(300);
  expect(checks).toEqual([]);
});
