/** A network that the user brings expects the usual CNI plug-ins in the usual place, and may put its own over them. */
import { cniPlugins } from "../../../releases/containerd-facts.ts";
import { allDone, type Context } from "../../../sdk/index.ts";
import { hostCniDirectory } from "../networks/cni.ts";

export const externalPluginDirectory = "/opt/cni/bin";
/** This lists the copies that Keelson has made, as `sha256sum` does. A file that matches no line is someone else's. */
export const copiesPath = "/var/lib/keelson/cni-copies";

/**
 * They are copies and not links, since a network's pods mount that directory alone, and write to it. A copy of the
 * host's own package counts as Keelson's too. Each is listed before it is put in place, so that a crash loses track of none.
 */
export const copyScript = `copies=$1 directory=$2 packaged=$3; shift 3
mkdir -p "$directory"; touch "$copies"
for source; do
  name=\${source##*/cni-}; target=$directory/$name
  wanted="$(sha256sum <"$source" | cut -d' ' -f1)  $target"
  if [ -e "$target" ] || [ -L "$target" ]; then
    held=$(sha256sum "$target") || continue
    [ "$held" != "$wanted" ] || continue
    grep -qFx "$held" "$copies" || { [ ! -L "$target" ] && [ "$(sha256sum <"$target")" = "$(sha256sum <"$packaged/$name")" ]; } 2>/dev/null || continue
  fi
  echo "$wanted" >>"$copies"
  install -m 755 "$source" "$directory/.keelson"; sync "$copies" "$directory/.keelson"; mv "$directory/.keelson" "$target"
done`;

/** This shell line removes the copies that nobody has changed. */
export const removeCopies = `sha256sum --check ${copiesPath} 2>/dev/null | sed -n 's/: OK$//p' | xargs rm -f ${externalPluginDirectory}/.keelson`;

export async function keepExternalPlugins(
  { host, memory }: Pick<Context, "host" | "memory">,
  version: string,
): Promise<void> {
  const names = cniPlugins(version);
  const present = host.list(externalPluginDirectory);
  if (memory.get("external plug-ins") === version && names.every((name) => present.includes(name))) return;
  const sources = await allDone(names.map((name) => host.artifact(`cni-${name}@${version}`)));
  const places = [copiesPath, externalPluginDirectory, hostCniDirectory(host)];
  await host.run(["sh", "-ec", copyScript, "sh", ...places, ...sources]);
  memory.set("external plug-ins", version);
}
