/** What the installer's charm is told. */
import type { ObjectName } from "../../clients/kubernetes/objects.ts";
import type { ReleaseName } from "../../model/state/installations.ts";
import type { ChartOrder, Orders, PackedChart } from "../../spec/contents.ts";

export interface WantedRelease extends ReleaseName {
  readonly chart: PackedChart;
  readonly values: object;
  /** This is a digest of the chart and the values. */
  readonly inputs: string;
  readonly order: ChartOrder;
  /** This is in milliseconds. */
  readonly timeout: number;
  readonly adopt: boolean;
}

export interface InstallerSettings {
  readonly releases: readonly WantedRelease[];
  readonly manifests?: string;
  readonly erase: Orders["erase"];
  /** These texts came from references, and Helm may quote them. */
  readonly hidden: readonly string[];
}

export const namespaceObject = (name: string): ObjectName => ({
  apiVersion: "v1",
  kind: "Namespace",
  metadata: { name },
});
