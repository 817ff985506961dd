import { readFileSync } from "node:fs";
import type { Readable } from "node:stream";
import { machinePaths } from "../host/paths.ts";
import type { Blob } from "../model/state/entities.ts";
import { type Credentials, transfer } from "../rpc/dial.ts";
import { readIfPresent } from "../system/files.ts";

export const configured = (): Credentials => JSON.parse(readFileSync(machinePaths.agentConfig, "utf8"));

export function credentials(): Credentials {
  const login = configured();
  return { ...login, url: readIfPresent(machinePaths.tunnel) ?? login.url };
}

export function download({ sha256 }: Blob): Promise<Readable> {
  const login = credentials();
  return transfer(login, `/model/${login.model}/blobs/${sha256}`);
}
