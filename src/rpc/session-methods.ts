/** The methods with which any client logs in, and those that concern the controller itself. */

import * as z from "zod";
import { method, orElse } from "./method.ts";
import type { HostPort } from "./provisioner-methods.ts";

export interface LoginResult {
  readonly "controller-tag": string;
  readonly "model-tag"?: string;
  readonly servers: readonly (readonly HostPort[])[];
  readonly "server-version": string;
  readonly facades: readonly { readonly name: string; readonly versions: readonly number[] }[];
  readonly "user-info"?: {
    readonly identity: string;
    readonly "display-name": string;
    readonly "controller-access": string;
    readonly "model-access": string;
  };
}

export interface ControllerInfo {
  readonly uuid: string;
  readonly pid: number;
  readonly url: string;
  readonly version: string;
  /** The URLs at which other machines reach this controller and its standbys. */
  readonly addresses: readonly string[];
  readonly revision: number;
  readonly clusters: number;
  readonly agents: number;
  readonly memoryBytes: number;
}

export const sessionMethods = {
  "Admin.Login": method("anyone", {
    "auth-tag": orElse(z.string(), ""),
    credentials: orElse(z.string(), ""),
    /** Only Juju's clients send it. */
    "client-version": z.string().nullish(),
  }).returns<LoginResult>(),
  "Pinger.Ping": method("logged-in", {}).returns(),

  "Keelson.Info": method("user", {}).returns<ControllerInfo>(),
  "Keelson.Stay": method("superuser", {}).returns(),
  "Keelson.Stop": method("superuser", { onlyIfIdle: z.boolean().default(false) }).returns<{ stopping: boolean }>(),
} as const;
