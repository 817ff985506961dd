/** The parts of the manual's pages that tests look at. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { repository } from "./site.ts";

const fenced = /^ *```(\w*)\n(.*?)^ *```$/gms;

export const readPage = (path) => readFileSync(join(repository, path), "utf8");

export const withoutCode = (page) => page.replace(fenced, "");

/** Lists a page's blocks of code, each with its language and the heading that it is under. */
export function blocksOf(page) {
  return [...page.matchAll(fenced)].map(({ 1: language, 2: code, index }) => ({
    language,
    code,
    heading: [...withoutCode(page.slice(0, index)).matchAll(/^#+ (.*)/gm)].at(-1)[1],
  }));
}

/** Lists the anchors that a repository's web pages give to the headings. */
export function anchorsOf(page) {
  return [...withoutCode(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w\- ]/g, "")
      .replaceAll(" ", "-"),
  );
}
