import type { Addon } from "./addon.ts";
import { coredns } from "./coredns/addon.ts";
import { installer } from "./installer/addon.ts";
import { localStorage } from "./local-storage/addon.ts";
import { metallb } from "./metallb/addon.ts";
import { metricsServer } from "./metrics-server/addon.ts";
import { networkPolicy } from "./network-policy/addon.ts";
import { traefik } from "./traefik/addon.ts";

/** Every add-on. Their applications are planned, and their duties run, in this order. */
export const addons: readonly Addon[] = [
  coredns,
  networkPolicy,
  localStorage,
  metricsServer,
  metallb,
  traefik,
  installer,
];
