import { homeSnapshots } from "./backup/home-snapshots.ts";
import { scheduledBackups } from "./backup/schedule/worker.ts";
import { volumeRestoration } from "./backup/volume-restoration.ts";
import { specRefresh } from "./edits/spec-refresh.ts";
import { accessListCopy } from "./identity/access-lists.ts";
import { authorityRotation } from "./identity/authority-rotation.ts";
import { certificateRenewal } from "./identity/certificate-renewal.ts";
import { keySupply } from "./identity/key-supply.ts";
import { autoRepair } from "./machines/auto-repair.ts";
import { healthCheck } from "./machines/health-check.ts";
import { reboots } from "./machines/reboots.ts";
import { operators } from "./operators/worker.ts";
import { provisioner } from "./provisioner/provisioner.ts";
import { restoreInPlace } from "./restore/worker.ts";
import { upgrades } from "./upgrades/worker.ts";

/** The controller runs each of these for each cluster. A new job is one file, and one line here. */
export const workers = [
  specRefresh,
  operators,
  provisioner,
  accessListCopy,
  healthCheck,
  certificateRenewal,
  keySupply,
  authorityRotation,
  autoRepair,
  upgrades,
  restoreInPlace,
  homeSnapshots,
  reboots,
  scheduledBackups,
  volumeRestoration,
] as const;
