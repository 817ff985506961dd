/**
 * What a host had before Keelson used it. It is noted path by path, because a later release may use more paths than the
 * one that claimed the host. A path with no note is never removed.
 */
import type { HostRequirements } from "../../../host/requirements.ts";
import { shellLine } from "../../../system/processes/shell.ts";
import { uninstallPath } from "./ownership.ts";

/** The notes are kept beside the owner's file, so that they last until the end of an uninstall. */
export const beforeDirectory = "/etc/keelson/before";

/** Each line is a kind from the host requirements, a path or a link, and how it was found: `absent`, `empty` or `present`. */
const notes = `${beforeDirectory}/paths`;

/** Defines `found KIND NAME STATE`, which tells whether that was noted. */
export const foundFunction = `found() { grep -qsFx -- "$1 $2 $3" ${notes}; }`;

/**
 * The first release listed only the paths that were present. The paths that it looked for are the ones in the loops of
 * the uninstall script that it left, so this must run before that script is replaced.
 */
export const convertFirstRecord = String.raw`if [ -f ${beforeDirectory}/present ] && [ ! -f ${notes} ]; then
  sed -n -e 's/^  for path in \(.*\); do if was_there .*/data \1/p' -e 's/^  for link in \(.*\); do was_there .*/link \1/p' \
    -e 's/^  for path in \(.*\); do was_there .* erase .*/scratch \1/p' -e 's/^  for path in \(.*\); do was_there .* rmdir .*/shared \1/p' \
    ${uninstallPath} 2>/dev/null | while read -r kind names; do
    for name in $names; do
      if ! grep -qFx -- "$name" ${beforeDirectory}/present; then state=absent; elif [ $kind = data ]; then state=empty; else state=present; fi
      echo "$kind $name $state"
    done
  done >${notes}.new
  sync ${notes}.new; mv ${notes}.new ${notes}
fi`;

/** What can be seen only the first time, when nothing of Keelson's has run yet. */
export function firstLookScript({ displaces }: HostRequirements): string {
  return `if [ ! -d ${beforeDirectory} ]; then (
  set +e; exec 2>/dev/null
  mkdir -p ${beforeDirectory}.new; cd ${beforeDirectory}.new || exit 1
  rm -f present; : >paths; : >sysctls
  nft list tables | sed 's/^table //' >tables
  iptables -S FORWARD | sed -n 's/^-P FORWARD //p' >policy
  for state in enabled active; do
    for unit in ${shellLine(displaces)}; do if systemctl --quiet is-$state "$unit"; then echo " $unit"; fi; done >$state
  done
  sync -f .; mv ${beforeDirectory}.new ${beforeDirectory}
); fi`;
}

/** Notes each path, link and sysctl that has no note yet. It must run before anything of Keelson's uses them. */
export function notingScript({ data, scratch, shared, links, sysctls }: HostRequirements): string {
  return `noted=$(cat ${notes})
note() {
  case "$noted" in *"$1 $2 "*) return;; esac
  if [ ! -e "$3" ] && [ ! -L "$3" ]; then state=absent
  elif [ $1 = data ] && held=$(find "$3/" -mindepth 1 -maxdepth 1 ! -name lost+found) && [ -z "$held" ]; then state=empty
  else state=present; fi
  printf '%s\\n' "$1 $2 $state"
}
{
  cat ${notes}
  for path in ${shellLine(data)}; do note data "$path" "$path"; done
  for path in ${shellLine(scratch)}; do note scratch "$path" "$path"; done
  for path in ${shellLine(shared)}; do note shared "$path" "$path"; done
  for link in ${shellLine(links)}; do note link "$link" "/sys/class/net/$link"; done
} >${notes}.new
sync ${notes}.new; mv ${notes}.new ${notes}
for name in ${shellLine(sysctls)}; do
  if ! grep -q "^$name " ${beforeDirectory}/sysctls && value=$(cat "/proc/sys/$name" 2>/dev/null); then echo "$name $value" >>${beforeDirectory}/sysctls; fi
done`;
}
