/** Which of upstream's components a command needs the mirror to have, each as `<component>@<version>`. */
import { parseCLI } from "vitest/node";
import { etcdPatches, pinnedHelm, pinnedNode, releases } from "../../src/releases/releases.ts";

const idsOf = (components) => Object.entries(components).map(([name, version]) => `${name}@${version}`);

/** The tests take Kubernetes from packages wherever those have it. */
export function componentsOf({ upstream, packages }) {
  const { kubernetes, ...others } = upstream;
  return idsOf(packages ? others : upstream);
}

const previous = componentsOf(releases.at(-2));
const builtReleases = releases.filter(({ packages }) => !packages).flatMap(componentsOf);
const newestPackaged = componentsOf(releases.findLast(({ packages }) => packages));
const everyEtcd = Object.values(etcdPatches).map((version) => `etcd@${version}`);
const addons = idsOf(releases.at(-1).addons);

/** Every other file needs only the newest release, without its optional add-ons. */
const beyondTheNewest = {
  "test/slow/addons.test.ts": addons,
  "test/slow/authorities.test.ts": addons,
  "test/slow/charts.test.ts": [`helm@${pinnedHelm}`, ...addons],
  "test/slow/guides.test.ts": addons,
  "test/slow/interruptions.test.ts": previous,
  "test/slow/laptop.test.ts": addons,
  "test/slow/minor-upgrade.test.ts": previous,
  "test/slow/older-releases.test.ts": builtReleases,
  "test/slow/runtime-move.test.ts": [...everyEtcd, ...newestPackaged],
  "test/slow/shop.test.ts": [...addons, `helm@${pinnedHelm}`],
  "test/slow/upgrade.test.ts": [...everyEtcd, ...newestPackaged, ...builtReleases],
};

function filesRunBy(command) {
  if (command[0] !== "vitest") return [];
  const { filter, options } = parseCLI([...command]);
  if (![options.project ?? "slow"].flat().includes("slow")) return [];
  const isNamed = (file) => filter.length === 0 || filter.some((part) => file.includes(part));
  return Object.keys(beyondTheNewest).filter(isNamed);
}

/** The minors that a command's tests take from packages. */
export function packagedMinorsOf(command) {
  const minors = releases.filter(({ packages }) => packages).map(({ minor }) => minor);
  return filesRunBy(command).includes("test/slow/older-releases.test.ts") ? minors : minors.slice(-1);
}

export function needsOf(command) {
  const more = filesRunBy(command).flatMap((file) => beyondTheNewest[file]);
  if (command.includes("bench/addons.ts")) more.push(...addons);
  if (command.includes("bench/size.ts")) more.push(...previous);
  return [...new Set([`node@${pinnedNode}`, ...componentsOf(releases.at(-1)), ...more])];
}
