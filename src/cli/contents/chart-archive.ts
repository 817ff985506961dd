/** Reads one of Helm's chart archives. */
import { createHash } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { extract } from "tar-stream";
import { KeelsonError } from "../../basics/errors.ts";
import { readForeignYaml } from "../../basics/yaml/foreign.ts";
import type { PackedChart } from "../../spec/contents.ts";

/** This is Helm's own limit. */
const mostUnpacked = 100 * 1024 * 1024;

async function filesIn(archive: Buffer): Promise<Map<string, Buffer>> {
  const files = new Map<string, Buffer>();
  const entries = extract();
  entries.end(gunzipSync(archive, { maxOutputLength: mostUnpacked }));
  for await (const entry of entries) {
    const content = await buffer(entry);
    if (entry.header.type === "file") files.set(entry.header.name.replace(/^[^/]*\//, ""), content);
  }
  return files;
}

/** The digest leaves out dates and the order of the files, so the same folder gives the same one on any machine. */
export async function packedChart(archive: Buffer, source: string): Promise<PackedChart> {
  const files = await filesIn(archive).catch(() => new Map<string, Buffer>());
  const metadata = files.get("Chart.yaml")?.toString() ?? "";
  const { name, version, type } = Object(readForeignYaml(metadata, `${source}: Chart.yaml`));
  if (typeof name !== "string" || typeof version !== "string")
    throw new KeelsonError("invalid", `${source} is not a chart's archive, as \`helm package\` writes one`);
  if (type === "library") throw new KeelsonError("invalid", `${source} is a library chart, which cannot be installed`);
  const hash = createHash("sha256");
  for (const [path, content] of [...files].sort(([one], [other]) => (one < other ? -1 : 1)))
    hash.update(JSON.stringify([path, content.length])).update(content);
  return { name, version, digest: hash.digest("hex"), archive: archive.toString("base64") };
}
