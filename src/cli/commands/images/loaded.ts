import { formatSize } from "../../../basics/size.ts";
import { type ChangeOptions, finish } from "../../confirm-plan.ts";
import { connectFor } from "../../connect.ts";
import { type Formatted, note, print, printable, table } from "../../output/output.ts";

export async function listImages(cluster: string, options: Formatted): Promise<void> {
  const { images } = await (await connectFor(cluster)).client.call("Clusters.Images", { cluster });
  const rows = images.map(({ name, archive, bytes }) => [name, archive.slice(0, 12), formatSize(bytes)]);
  await print(options, images, () =>
    rows.length > 0
      ? table([["IMAGE", "ARCHIVE", "ITS SIZE"], ...rows])
      : `No image has been loaded into ${cluster}.  Next: keelson images load ${cluster} IMAGE`,
  );
}

export async function removeImages(cluster: string, names: readonly string[], options: ChangeOptions): Promise<void> {
  const link = await connectFor(cluster);
  const { images } = await link.client.call("Clusters.RemoveImages", { cluster, images: names });
  note(printable(images.map((name) => `  - image ${name}`).join("\n")));
  await finish(link, options, { cluster, changes: [] }, { images });
}
