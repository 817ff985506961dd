/** The commands that save a volume's directory as a tar archive, and put one back. Both need GNU tar and gzip. */

const fidelity = "--numeric-owner --acls --xattrs --xattrs-include='*' --xattrs-exclude=security.selinux";

/** Pods go on writing, and tar exits with 1 for a file that changed as it was read. Its first complaint is the cause. */
const save = `{ said=$(tar --create --format=posix --sparse --one-file-system ${fidelity} --warning=none \\
  --use-compress-program='gzip -1' --file=- --directory="$1/$2" . 2>&1 >&3); code=$?; } 3>&1
[ "$code" -le 1 ] || { printf '%s\\n' "$said" | head -n 1 >&2; exit 1; }`;

const badArchive = 65;

/**
 * The files go into an empty directory that no pod knows, which takes the volume's name only when all are there. In an
 * empty directory GNU tar writes nowhere else: it refuses a name with "..", takes a leading slash off names and hard
 * links, and makes a symbolic link that could lead outside only after all else. A directory that exists is left alone.
 */
const restore = `set -e
mkdir --parents --mode=0700 "$1"
exec 9< "$1"; flock 9
[ ! -e "$1/$2" ] || exit 0
work=$1/.restoring
rm -rf "$work"; mkdir "$work"
if ! said=$(tar --extract --gzip --same-owner --same-permissions ${fidelity} --warning=none \\
  --file=- --directory="$work" 2>&1); then
  rm -rf "$work"; printf '%s\\n' "$said" | head -n 1 >&2; exit ${badArchive}
fi
sync --file-system "$work"
mv --no-target-directory "$work" "$1/$2"
sync "$1"`;

export interface DirectoryArchives {
  saveCommand(volume: string): string[];
  restoreCommand(volume: string): string[];
  readonly badArchive: number;
}

/** Each volume is a directory of its own name in this one. */
export const directoryArchives = (directory: string): DirectoryArchives => ({
  saveCommand: (volume) => ["sh", "-c", save, "sh", directory, volume],
  restoreCommand: (volume) => ["sh", "-c", restore, "sh", directory, volume],
  badArchive,
});
