/** The scripts that put the agent on a host. Each can be run again after it was cut off. */
import { dirname } from "node:path";
import { agentService, machinePaths } from "../../../host/paths.ts";
import type { HostRequirements } from "../../../host/requirements.ts";
import type { Blob } from "../../../model/state/entities.ts";
import { shellLine, shellWord } from "../../../system/processes/shell.ts";
import { agentUnit } from "../../agent-unit.ts";
import { addressPath, formatOwner, type Owner, ownerPath, uninstallPath } from "./ownership.ts";
import { beforeDirectory, convertFirstRecord, firstLookScript, notingScript } from "./prior-state.ts";
import { uninstallScript } from "./uninstall.ts";

/** Writes standard input to a file, whole or not at all. */
const replace = (path: string, mode: string, check = "true"): string =>
  `{ mkdir -p ${dirname(path)}; (umask 077; cat >${path}.$$); ${check}; chmod ${mode} ${path}.$$; sync ${path}.$$; mv ${path}.$$ ${path}; }`;

const write = (path: string, mode: string, content: string): string =>
  `printf %s ${shellWord(content)} | ${replace(path, mode)}`;

/** Takes the host, unless another cluster has just done so, and notes how to give it back as it was. An empty mark is nobody's. */
export function claimScript(owner: Owner, requirements: HostRequirements): string {
  const mark = shellWord(formatOwner(owner));
  return `mkdir -p ${dirname(ownerPath)}
(flock 9; [ -s ${ownerPath} ] || { echo ${mark} >&9; sync ${ownerPath}; }) 9>>${ownerPath}
[ "$(cat ${ownerPath})" = ${mark} ] || { echo "another cluster has just taken it" >&2; exit 1; }
${convertFirstRecord}
${write(uninstallPath, "700", uninstallScript(owner, requirements))}
${firstLookScript(requirements)}
${notingScript(requirements)}
for unit in ${shellLine(requirements.displaces)}; do
  if grep -qs " $unit$" ${beforeDirectory}/enabled ${beforeDirectory}/active && [ ! -e ${machinePaths.units}/$unit ]; then
    systemctl disable --now "$unit"
  fi
done`;
}

/** Brings the notes on a host that is claimed already up to today's host requirements. The lock keeps it from racing an uninstall. */
export function renewalScript(owner: Owner, requirements: HostRequirements, address: string): string {
  return `[ -e ${ownerPath} ] || exit 0
exec 9<${ownerPath}; flock 9
[ "$(cat ${ownerPath})" = ${shellWord(formatOwner(owner))} ] && [ -d ${beforeDirectory} ] || exit 0
${convertFirstRecord}
${notingScript(requirements)}
${write(uninstallPath, "700", uninstallScript(owner, requirements))}
${write(addressPath, "644", `${address}\n`)}`;
}

export const holdsScript = (path: string): string => `if [ -x ${path} ]; then echo yes; fi`;

/** Reads the blob from standard input. */
export function uploadScript({ sha256 }: Blob, path: string): string {
  const check = `[ "$(sha256sum <${path}.$$ | cut -c-64)" = ${sha256} ] || { rm ${path}.$$; echo "it arrived damaged" >&2; exit 1; }`;
  return replace(path, "700", check);
}

/** Reads the agent's config, which holds its password, from standard input. */
export function activateScript(runtime: string, bundle: string): string {
  const unit = `${agentService}.service`;
  return `${replace(machinePaths.agentConfig, "600")}
${runtime} --version >/dev/null
mkdir -p ${dirname(machinePaths.agentRuntime)}
ln -sfn ${runtime} ${machinePaths.agentRuntime}
ln -sfn ${bundle} ${machinePaths.agentBundle}
${write(`${machinePaths.units}/${unit}`, "644", agentUnit)}
systemctl enable --quiet ${unit}
systemctl start ${unit}`;
}

/** Prints `yes` if the host is still this machine. */
export function ownsScript(owner: Owner, then = "true"): string {
  return `if [ "$(cat ${ownerPath} 2>/dev/null)" = ${shellWord(formatOwner(owner))} ]; then ${then}; echo yes; fi`;
}

export const announceScript = (owner: Owner, url: string): string =>
  ownsScript(owner, write(machinePaths.tunnel, "644", url));
