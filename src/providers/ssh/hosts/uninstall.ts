/** How Keelson leaves a host: the script that takes its own away and no more. */

import { agentService, machinePaths, searchPath } from "../../../host/paths.ts";
import type { HostRequirements } from "../../../host/requirements.ts";
import { unitHeading } from "../../../host/services/unit-file.ts";
import { userComment } from "../../../host/users.ts";
import { shellLine, shellWord } from "../../../system/processes/shell.ts";
import { formatOwner, type Owner, ownDirectories, ownerPath } from "./ownership.ts";
import { beforeDirectory, convertFirstRecord, foundFunction } from "./prior-state.ts";

const functions = String.raw`
was_there() { grep -qsFx -- "$1" $before/$2; }
${foundFunction}

# Deepest first. A pod's volume that could not be unmounted is never deleted.
mounts_under() { findmnt --raw --noheadings --output TARGET | sed 's/\\x20/ /g' | top=$1 awk 'index($0, ENVIRON["top"]) == 1' | sort --reverse; }
unmount_under() {
  mounts_under "$1" | while read -r mount; do umount --lazy "$(env printf %b "$mount")" 2>/dev/null || true; done
  [ -z "$(mounts_under "$1")" ] || { echo "something is still mounted under $1" >&2; exit 1; }
}

empty() {
  [ -d "$1" ] || return 0
  unmount_under "$(realpath "$1")/"
  find "$1/" -xdev -mindepth 1 ! -name lost+found -delete
}

erase() {
  empty "$1"
  if [ -d "$1" ]; then rmdir "$1" 2>/dev/null || true; else rm -f "$1"; fi
}

# The chains whose names match, and the rules of others' chains that match or lead there.
drop_chains() {
  command -v "$1-save" >/dev/null || return 0
  "$1-save" 2>/dev/null | awk -v chains="$2" -v rules="$3" '
    /^\*/ { table = $0; flush = ""; drop = ""; cut = "" }
    /^:/ && substr($1, 2) ~ "^(" chains ")" { name = substr($1, 2); flush = flush "-F " name "\n"; drop = drop "-X " name "\n" }
    /^-A/ && $2 !~ "^(" chains ")" && ($0 ~ " -[jg] (" chains ")" || (rules != "" && $0 ~ rules)) { cut = cut "-D" substr($0, 3) "\n" }
    /^COMMIT/ && cut flush != "" { printf "%s\n%s%s%sCOMMIT\n", table, cut, flush, drop }
  ' | "$1-restore" --noflush
}
`;

/** Juju's charms look for their units and their agent there. What a real Juju has there stays. */
const jujuLines = `juju=${machinePaths.jujuHome}
  find $juju/agents -maxdepth 1 -lname '${machinePaths.userCharms}/*' -delete 2>/dev/null || true
  rm -rf $juju/tools/machine-keelson
  rmdir $juju/agents $juju/tools $juju 2>/dev/null || true`;

function networkLines({ links, tables, routeProtocols, chains, rules = "" }: HostRequirements): string {
  const both = ["iptables", "ip6tables"].map((tool) => `drop_chains ${shellLine([tool, chains, rules])}`);
  return `for link in ${shellLine(links)}; do ! found link "$link" absent || ip link delete "$link" 2>/dev/null || true; done
  for protocol in ${routeProtocols.join(" ")}; do ip route flush proto "$protocol"; done
  for table in ${shellLine(tables)}; do nft "delete table $table" 2>/dev/null || true; done
  ${both.join("\n  ")}
  if iptables -S FORWARD 2>/dev/null | grep -qx -- '-P FORWARD DROP' && ! was_there DROP policy; then iptables -P FORWARD ACCEPT; fi
  # iptables leaves behind the tables that it made, with no rule in them.
  for family in ip ip6; do for name in filter nat mangle raw; do
    was_there "$family $name" tables && continue
    nft list table $family $name 2>/dev/null | grep -qvE '[{}]$|policy accept;$|^$' || nft delete table $family $name 2>/dev/null || true
  done; done
  while read -r name value; do
    [ "$(cat "/proc/sys/$name")" = "$value" ] || echo "$value" >"/proc/sys/$name" || true
  done <$before/sysctls`;
}

/** A copy of this script stays on the host, for when the controller is gone. Packages stay, with their services off. */
export function uninstallScript(owner: Owner, requirements: HostRequirements): string {
  const [lastDirectory, ...others] = [...ownDirectories].reverse();
  return `#!/bin/sh
# Takes ${owner.machine} of the Keelson cluster ${owner.cluster} off this host, with all its containers and their data.
set -e
PATH=${searchPath} LC_ALL=C before=${beforeDirectory}
${functions}
is_ours() { [ "$(cat ${ownerPath} 2>/dev/null)" = ${shellWord(formatOwner(owner))} ]; }

leave() {
${convertFirstRecord}
  systemctl stop ${agentService}.service 2>/dev/null || true
  units=$(grep -lsFx ${shellWord(unitHeading)} ${machinePaths.units}/*.service | sed 's,.*/,,')
  for unit in $units; do rm -f "${machinePaths.units}/multi-user.target.wants/$unit"; done
  [ -z "$units" ] || systemctl stop $units
  # The agent may have been stopped in the middle of an installation, with the package's own units held back.
  held=$(awk 1 ${machinePaths.installing}/* 2>/dev/null || true)
  if [ -n "$held" ]; then
    DEBIAN_FRONTEND=noninteractive dpkg --configure --pending >/dev/null 2>&1 || true
    systemctl unmask --runtime $held
    for unit in $held; do systemctl disable --now "$unit" 2>/dev/null || true; done
  fi
  ${requirements.stop.join("\n  ")}
  for path in ${shellLine(requirements.data)}; do if found data "$path" absent; then erase "$path"; elif found data "$path" empty; then empty "$path"; fi; done
  for path in ${shellLine(requirements.scratch)}; do ! found scratch "$path" absent || erase "$path"; done
  for path in ${shellLine(requirements.shared)}; do ! found shared "$path" absent || rmdir "$path" 2>/dev/null || true; done
  empty ${machinePaths.runtimeData}
  ${networkLines(requirements)}
  for unit in $units; do rm -f "${machinePaths.units}/$unit"; done
  systemctl daemon-reload
  [ -z "$units" ] || systemctl reset-failed $units 2>/dev/null || true
  for user in $(comment=${shellWord(userComment)} awk -F: '$5 == ENVIRON["comment"] { print $1 }' /etc/passwd); do userdel "$user" || true; done
  ${jujuLines}
  for unit in $(cat $before/enabled); do systemctl enable --quiet "$unit"; done
  for unit in $(cat $before/active); do systemctl start "$unit" || true; done
}

main() {
  cd /
  is_ours || return 0
  # It goes on if the connection drops, and a second try waits for the first.
  trap '' HUP PIPE
  exec 9<${ownerPath}
  flock 9
  is_ours || return 0
  if [ -d $before ]; then leave; rm -rf $before.new; mv $before $before.new; fi
  for path in ${others.join(" ")}; do erase $path; done
  find ${lastDirectory} -mindepth 1 ! -path ${ownerPath} -delete
  erase ${lastDirectory}
}

main
`;
}
