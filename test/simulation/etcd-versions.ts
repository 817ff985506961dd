/** What each version of the real etcd refuses. These rules are written apart from the product's, so that they check it. */
import { compareVersions } from "../../src/basics/versions.ts";

export const minorOf = (version) => Number(version.split(".")[1]);

const minorsWithFlag = {
  "--experimental-": (minor) => minor <= 6,
  "--feature-gates": (minor) => minor >= 6,
  "--watch-progress-notify-interval": (minor) => minor >= 6,
};

export function unknownFlag(version, command) {
  const isUnknown = (word) =>
    Object.entries(minorsWithFlag).some(([start, has]) => word.startsWith(start) && !has(minorOf(version)));
  const flag = command.find(isUnknown);
  return flag && `flag provided but not defined: ${flag}`;
}

/** Says why this version exits on this data, if it does. */
export function refusalOfData(version, disk) {
  if (minorOf(version) < disk.clusterMinor) return "invalid downgrade; server version is lower than cluster version";
  if (minorOf(version) < 6) return;
  if (disk.hasV2Keys) return "detected disallowed custom content in v2store";
  if (hasV2Request(disk)) return "panic: detected disallowed v2 WAL";
}

/** A member replays the entries that follow its last raft snapshot. */
export const hasV2Request = (disk) => disk.cluster.lastV2Request > disk.snapshotAt;

/** Says what is wrong with starting this version on this data. The real one would not always notice. */
export function harmOfStart(version, disk) {
  if (!disk.version) return;
  if (compareVersions(version, disk.version) < 0) return `etcd ${version} was started on the data of ${disk.version}`;
  if (minorOf(version) > disk.clusterMinor + 1)
    return `etcd ${version} was started in a cluster at 3.${disk.clusterMinor}`;
  if (minorOf(version) >= 6 && disk.hasFormerMembers) return `etcd ${version} brought back former members`;
}

/** These patches of 3.5 take former members out of the v3 store as they start. */
export const dropsFormerMembers = (version) => minorOf(version) === 5 && compareVersions(version, "3.5.26") >= 0;

/** Whether `etcdctl@3.6.17`, say, has a command such as `snapshot status`. */
export function hasCommand(program, line) {
  const [name, version] = program.split("@");
  if (name === "etcdctl") return line.includes("snapshot save") || minorOf(version) < 6;
  if (line.includes("check v2store")) return minorOf(version) === 5 && compareVersions(version, "3.5.32") >= 0;
  return minorOf(version) >= 5 && !line.includes("snapshot save");
}
