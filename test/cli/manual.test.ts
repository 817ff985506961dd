/** The manual holds together. `test/slow/guides.test.ts` runs its commands. */
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { anchorsOf, readPage, withoutCode } from "../support/markdown.ts";
import { repository } from "../support/site.ts";

const pages = execFileSync("git", ["ls-files", "--cached", "--others", "--exclude-standard", "*.md"], {
  cwd: repository,
})
  .toString()
  .split("\n")
  .filter((page) => page && existsSync(join(repository, page)));

function linksOf(page) {
  const text = withoutCode(readPage(page)).replace(/`[^`\n]*`/g, "");
  return [...text.matchAll(/\]\(([^)\s#:]*)(?:#([^)\s]*))?\)/g)].map(([, path, anchor]) => ({
    target: path ? join(dirname(page), path) : page,
    anchor,
  }));
}

test("every link leads to a file, and to a heading in it", () => {
  const isBroken = ({ target, anchor }) =>
    !existsSync(join(repository, target)) || (anchor && !anchorsOf(readPage(target)).includes(anchor));
  const broken = pages.flatMap((page) =>
    linksOf(page)
      .filter(isBroken)
      .map(({ target, anchor = "" }) => `${page}: ${target}#${anchor}`),
  );
  expect(broken).toEqual([]);
});

test("the README lists every page", () => {
  const listed = linksOf("README.md").map(({ target }) => target);
  expect(pages.filter((page) => page.startsWith("docs/") && !listed.includes(page))).toEqual([]);
});
