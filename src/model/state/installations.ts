/** How each thing stands that Keelson has installed in a cluster. `status` prints these as they are. */

export const installationKinds = ["chart", "manifests", "addon"] as const;

/** What is `modified` was changed by hand, and the next `up` puts it back. */
export const installationHealths = ["healthy", "progressing", "modified", "failed"] as const;

export interface Installation {
  readonly kind: (typeof installationKinds)[number];
  /** A chart has its release's name. All the manifests together are named `manifests`. */
  readonly name: string;
  readonly health: (typeof installationHealths)[number];
  readonly message: string;
  /** Its Services of type LoadBalancer and its Ingresses answer at these, such as `10.0.0.20:80`. */
  readonly addresses: readonly string[];
  readonly namespace?: string;
  /** The version of the chart that runs, and Helm's revision of it. */
  readonly version?: string;
  readonly revision?: number;
  /** These objects hold data, and go only once a plan has listed them. Of the manifests', only those that have left the files are here. */
  readonly holds?: readonly string[];
}

/** This application installs the charts and manifests. */
export const installerName = "keelson-installer";

/** This is the applier's name for the set of the user's manifests, and their name in a status. */
export const manifestsName = "manifests";

export interface ReleaseName {
  readonly name: string;
  readonly namespace: string;
}

export const releaseKey = ({ namespace, name }: ReleaseName): string => `${namespace}/${name}`;
