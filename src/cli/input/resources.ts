/** Sends the controller the files that are given for charms' resources. */
import { stat } from "node:fs/promises";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { KeelsonError } from "../../basics/errors.ts";
import { maxResourceBytes, resourceTooLarge } from "../../model/state/budgets.ts";
import type { Blob } from "../../model/state/entities.ts";
import { transfer } from "../../rpc/dial.ts";
import { isRevision } from "../../spec/settings/charm-inputs.ts";
import { sha256OfFile } from "../../system/files.ts";
import type { Link } from "../connect.ts";
import { fileError, readInput } from "./file.ts";

/** The digests of the uploaded files, by application and then by resource. */
export type ResourceDigests = Record<string, Record<string, { sha256: string; revision?: number }>>;

/** Returns nothing if the controller lacks the file. It is hashed here, which is far quicker than sending it. */
async function findUploaded({ credentials }: Link, path: string): Promise<Blob | undefined> {
  const digest = await sha256OfFile(path).catch((error: unknown) => {
    throw fileError("read", path, error);
  });
  try {
    return (await json(await transfer(credentials, `/resources/${digest}`))) as Blob;
  } catch (error) {
    if (!(error instanceof KeelsonError && error.code === "not-found")) throw error;
  }
}

/** `path` is absolute. */
export async function uploadResource(link: Link, path: string): Promise<Blob> {
  const stats = await stat(path).catch((error: unknown) => {
    throw fileError("read", path, error);
  });
  if (stats.isDirectory())
    throw fileError("read", path, { code: "EISDIR" }, "A resource is one file, such as a tar archive.");
  if (stats.size > maxResourceBytes) throw new KeelsonError("invalid", `${path}: ${resourceTooLarge}`);
  // A pipe can be read only once.
  const uploaded = stats.isFile() ? await findUploaded(link, path) : undefined;
  if (uploaded) return uploaded;
  return (await json(await transfer(link.credentials, "/resources", Readable.from(readInput(path))))) as Blob;
}

/** Uploads each file once, and passes over the resources that are given as revisions. */
export async function uploadResources(
  link: Link,
  applications: Readonly<Record<string, { readonly resources?: Readonly<Record<string, string>> }>>,
): Promise<ResourceDigests> {
  const uploaded = new Map<string, Blob>();
  const digests: ResourceDigests = {};
  for (const [application, { resources = {} }] of Object.entries(applications)) {
    for (const [name, path] of Object.entries(resources).filter(([, source]) => !isRevision(source))) {
      const blob = uploaded.get(path) ?? (await uploadResource(link, path));
      uploaded.set(path, blob);
      digests[application] = { ...digests[application], [name]: { sha256: blob.sha256 } };
    }
  }
  return digests;
}
