/**
 * What a file's `charts` and `manifests` name. The command reads and packs it, and it travels in the spec's `contents`,
 * so it is sealed, replicated and backed up with the spec. It is no field of the file, and nothing shows it.
 */
import * as z from "zod";
import { KeelsonError } from "../basics/errors.ts";

const mebibyte = 1024 * 1024;

/** A spec must fit in one request to the controller. */
export const contentLimits = { packed: 2 * mebibyte, manifestText: 16 * mebibyte, objects: 2000 } as const;

export interface PackedChart {
  /** These two are from its Chart.yaml. */
  readonly name: string;
  readonly version: string;
  /** It covers the names and contents of its files, and not their dates. */
  readonly digest: string;
  /** This is Helm's own archive, in base64. */
  readonly archive: string;
}

/** One `up` that changed a chart, or that asked for it again. Helm is run for each until it succeeds or fails. */
export interface ChartOrder {
  readonly at: number;
  /** Helm is to run even if the release has these inputs already. */
  readonly again?: boolean;
}

/** The controller adds these to what the command sent. */
export interface Orders {
  /** A cluster that has had a chart keeps its version of Helm until `up` shows another. */
  readonly helm?: string;
  readonly charts: Readonly<Record<string, ChartOrder>>;
  /** A user has agreed to lose these objects with their data. The key is `manifests`, or a release as `namespace/name`. */
  readonly erase: Readonly<Record<string, readonly string[]>>;
}

export interface Contents {
  readonly charts: Readonly<Record<string, PackedChart>>;
  /** These are all the objects, as JSON, compressed and in base64. */
  readonly manifests?: string;
  readonly orders?: Orders;
}

export interface WithContents {
  /** A cluster that has never had a chart or a manifest leaves this out. */
  readonly contents?: Contents;
}

/** Checks what a client has sent, and drops any orders in it. */
export function parseContents(sent: unknown): Contents {
  const packed = z.base64().max(2 * contentLimits.packed);
  const word = z.string().regex(/^\P{Cc}{1,250}$/u);
  const chart = z.object({ name: word, version: word, digest: z.hex().length(64), archive: packed });
  const { data } = z.object({ charts: z.record(z.string(), chart), manifests: packed.optional() }).safeParse(sent);
  if (!data) throw new KeelsonError("invalid", "contents: is not what the keelson command packs.");
  return data;
}
