/** What the store keeps about backups. These shapes are a stored format. */

/** How the scheduled backups of a cluster, or of the controller itself, have gone. */
export interface BackupRecord {
  /** This is a keyed digest of the settings. Other settings are tried at once, so that a mistake in them shows. */
  readonly settings: string;
  /** The next backup is due then. While backups fail, this is the time of the first that was missed. */
  readonly dueAt: number;
  /** This is the last good backup. */
  readonly last?: { readonly address: string; readonly at: number; readonly bytes: number };
  /** Each says what that backup lacks, or what went wrong after it. */
  readonly warnings?: readonly string[];
  /** This names the last backup that lacked nothing. */
  readonly complete?: string;
  /** These were begun, and have not been read back. None counts as a backup until it has. */
  readonly unchecked?: readonly string[];
  /** This says why the backup that is due has not been made. */
  readonly failure?: string;
}

/** A volume whose contents a backup holds. */
export interface SavedVolume {
  /** It is the PersistentVolume's name, which is also its directory's. */
  readonly volume: string;
  readonly claim: string;
  /** It is a charm's store, and `claim` is that store's id. */
  readonly isStore?: boolean;
  /** These say where it was. */
  readonly node: string;
  readonly machine: string;
  readonly group: string;
  readonly host?: string;
}

/** A volume whose files are on their way back. This is stored until the cluster has taken the volume up again. */
export interface RestoringVolume {
  readonly saved: SavedVolume;
  /** The archive is among the cluster's files. */
  readonly archive: { readonly sha256: string; readonly size: number };
  readonly target?: string;
  /** This is set once the files are in place on the target, and is that machine's node name. */
  readonly node?: string;
}

/** What the control plane is told of those volumes, by their names. One has a node once its files are there. */
export type RestoredVolumes = Readonly<Record<string, { readonly claim: string; readonly node?: string }>>;
