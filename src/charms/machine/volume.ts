import { blocked, type Context, NotReady, runtimeData, shellWord, waiting } from "../../sdk/index.ts";

const service = "keelson-volume";
const devices = "/dev/disk/by-id";
/** What `blkid` exits with when it finds no signature of any kind. */
const blank = 2;

/** Mounts the machine's volume, if it has one, for the runtime's data. Returns the services that the runtime then needs. */
export async function mountVolume({ host, log }: Pick<Context, "host" | "log">): Promise<string[]> {
  if (!host.volume) return [];
  // A virtio disk's serial number holds only the start of the id.
  const serial = host.volume.slice(0, 20);
  const name = host.list(devices).find((each) => each.includes(serial) && !/-part\d+$/.test(each));
  if (!name) throw new NotReady(waiting(`the volume ${host.volume} to appear in ${devices}`, { retryIn: 1000 }));
  const device = `${devices}/${name}`;

  if ((await host.run(["mountpoint", "--quiet", runtimeData], { mayFail: true })).code !== 0) {
    await host.package("e2fsprogs");
    const { code, stdout, stderr } = await host.run(["blkid", "--probe", "--output=export", device], { mayFail: true });
    if (code === blank && !stderr) {
      await host.run(["mkfs.ext4", "-q", "-m0", "-L", "keelson", device], { timeout: 1_800_000 });
      log.event(`formatted the blank volume ${host.volume}`);
    } else if (!/^TYPE=(ext4|xfs)$/m.test(stdout)) {
      const hint = `Keelson formats only a blank volume. If nothing on it is wanted, run \`wipefs --all ${device}\` there.`;
      const detail = (stdout + stderr).split("\n").filter(Boolean);
      throw new NotReady(
        blocked(`the volume ${host.volume} holds neither ext4 nor XFS`, { detail, hint, retryIn: 10_000 }),
      );
    }
  }
  // At boot the device may come late. Failing would fail the runtime's start too, so it waits.
  const script = `mkdir -p ${runtimeData}; until [ -e ${shellWord(device)} ]; do sleep 1; done
mountpoint --quiet ${runtimeData} || mount ${shellWord(device)} ${runtimeData}`;
  await host.service({
    name: service,
    description: "The volume for the runtime's data",
    type: "oneshot",
    command: ["/bin/sh", "-ec", script],
  });
  return [service];
}
