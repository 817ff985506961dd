/** Puts stores' directories at their locations, now and at every boot, whether or not an agent runs then. */
import { machinePaths } from "../../host/paths.ts";
import { differs, Services } from "../../host/services/services.ts";
import { quoteWord, unitHeading } from "../../host/services/unit-file.ts";
import type { System } from "../../host/system.ts";
import { directoryNameOf } from "../../model/views/stores.ts";
import type { StoreView } from "../../model/views/view.ts";

/**
 * Where the data has gone, the location gets a filesystem that not even root can write to. Otherwise a service would
 * start afresh in the bare directory. systemd's own mount units would make an empty source in that case.
 */
const script = `verb=$1 location=$2 data=$3 access=$4
set -e
vacate() { while mountpoint --quiet "$location"; do umount --lazy "$location"; done; }
if [ "$verb" = unmount ]; then
  vacate
elif [ -d "$data" ]; then
  if [ "$data" -ef "$location" ]; then exit 0; fi
  vacate
  mkdir --parents "$location"
  mount --bind --options "$access" "$data" "$location"
elif [ "$(findmnt --noheadings --output SOURCE --mountpoint "$location")" != keelson-lost ]; then
  vacate
  mkdir --parents "$location"
  mount --types tmpfs --options ro,mode=0,size=4k keelson-lost "$location"
fi
`;

export const directoryOf = (id: string): string => `${machinePaths.stores}/${directoryNameOf(id)}`;

const serviceOf = (id: string): string => `keelson-store-${id.split("/")[1]}`;
const unitPathOf = (id: string): string => `${machinePaths.units}/${serviceOf(id)}.service`;
const unmountCommand = (location: string): string[] => ["/bin/sh", machinePaths.storeMounter, "unmount", location];

function mountCommand(id: string, { location, readOnly }: StoreView): string[] {
  return ["/bin/sh", machinePaths.storeMounter, "mount", location, directoryOf(id), readOnly ? "ro" : "rw"];
}

/** The service runs before any ordinary one, since Keelson cannot know which of them use the location. */
function unitOf(id: string, store: StoreView): string {
  return `${unitHeading}
[Unit]
Description=A store of a charm's
DefaultDependencies=no
After=local-fs.target
Before=sysinit.target systemd-tmpfiles-setup.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=${mountCommand(id, store).map(quoteWord).join(" ")}
ExecStop=${unmountCommand(store.location).map(quoteWord).join(" ")}

[Install]
WantedBy=multi-user.target
`;
}

export class Mounts {
  /** The services of these stores have been started since the agent was. */
  private readonly started = new Set<string>();

  constructor(private readonly system: System) {}

  /** From the moment that a store has its service, whatever is mounted at its location is taken to be that store's. */
  hasLocation(id: string): boolean {
    return this.system.read(unitPathOf(id)) !== undefined;
  }

  async isOccupied(location: string): Promise<boolean> {
    if (this.system.list(location).length > 0) return true;
    return (
      (await this.system.run(["findmnt", "--noheadings", "--mountpoint", location], { mayFail: true })).stdout !== ""
    );
  }

  async mount(id: string, store: StoreView): Promise<void> {
    const { system } = this;
    const service = `${serviceOf(id)}.service`;
    const files = [
      { path: machinePaths.storeMounter, content: script, mode: 0o644 },
      { path: unitPathOf(id), content: unitOf(id, store), mode: 0o644 },
    ];
    const stale = files.filter((file) => differs(system, file));
    for (const { path, content, mode } of stale) await system.write(path, content, mode);
    if (stale.length > 0) await system.run(["systemctl", "daemon-reload"]);
    await system.link(`${machinePaths.units}/multi-user.target.wants/${service}`, unitPathOf(id));
    await system.run(mountCommand(id, store));
    if (this.started.has(id)) return;
    // Only a service that has been started unmounts the store when Keelson leaves the host.
    await system.run(["systemctl", "start", service]);
    this.started.add(id);
  }

  async unmount(id: string, location: string): Promise<void> {
    if (!this.hasLocation(id)) return;
    await this.system.run(unmountCommand(location));
    // A location that ends in the store's id was made for it alone.
    if (location.endsWith(`/${id}`)) await this.system.run(["rmdir", location], { mayFail: true });
    await new Services(this.system).remove(serviceOf(id));
    this.started.delete(id);
  }
}
