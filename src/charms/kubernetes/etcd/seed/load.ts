/** Gives a new cluster's etcd the seed, so that its API server finds in place what it would spend seconds on making. */
import { randomUUID } from "node:crypto";
import type { AnyObject } from "../../../../clients/kubernetes/objects.ts";
import { decodeJson } from "../../../../interfaces/encoding.ts";
import type { Certificate, Host } from "../../../../sdk/index.ts";
import { Etcd, EtcdError, loopback, mostOperations } from "../client.ts";
import { seedPath } from "./record.ts";

interface Answer {
  readonly kvs?: readonly { readonly key: string; readonly value: string }[];
}

const timestamp = /"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"/g;

/** Returns the keys and values for one cluster. Tools tell clusters apart by their objects' ids, so those are new. */
export function entriesOf(seed: string, now: number): [key: string, value: string][] {
  const time = JSON.stringify(new Date(now).toISOString().replace(/\.\d+/, ""));
  const stored = seed.split("\n").flatMap((line) => (decodeJson(line) as Answer | undefined)?.kvs ?? []);
  return stored.flatMap(({ key, value }): [string, string][] => {
    const object = decodeJson(Buffer.from(value, "base64").toString().replace(timestamp, time)) as
      | AnyObject
      | undefined;
    if (!object) return [];
    return [[atob(key), JSON.stringify({ ...object, metadata: { ...object.metadata, uid: randomUUID() } })]];
  });
}

/** Only some machines have a seed. The API server makes whatever is missing, so a failure costs nothing but time. */
export async function loadSeed(host: Host, tls: Certificate): Promise<void> {
  const entries = entriesOf(host.read(seedPath) ?? "", host.now());
  const etcd = new Etcd(host, tls, [loopback]);
  try {
    while (entries.length > 0) await etcd.createAll(entries.splice(0, mostOperations));
  } catch (error) {
    if (!(error instanceof EtcdError)) throw error;
  }
}
